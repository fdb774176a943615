/* order_test.c: plays two threads on real rings, to hold one exactly between taking its turn and sending an
 * event. */
#include "collector/analyses/heap/live.h"
#include "collector/sources/rings/spill.h"
#include "collector/steps.h"
#include "collector/store/cells.h"
#include "collector/system/poller.h"
#include "tests/unit/suite.h"

#include <sys/param.h>

static struct shared_slot *slots[2];
static char heard[16];

static void hear(enum ringprof_event_kind kind, const struct thread *thread, uint32_t stack, uint64_t address,
                 uint64_t size, uint64_t weight)
{
    (void)thread, (void)stack, (void)size, (void)weight;
    heard[strlen(heard)] = (char)((kind == RINGPROF_EVENT_ALLOC ? 'A' : 'a') + address / 16 - 1);
}

static void put(int thread, enum event_kind kind, uint32_t value, uint32_t words, uint64_t address)
{
    uint64_t *event = slot_hook_words(slots[thread]) + slots[thread]->hooks.head;
    event[0] = event_head(kind, words, value);
    event[1] = address;
    event[2] = words == 3 ? 16 : 0;
    slots[thread]->hooks.head += words;
}

static void start(void)
{
    struct settings settings = { .modes = MODE_ALLOCATIONS, .rate_hz = 1000, .children = true };
    ck_assert(recording_start(&settings, getpid(), &(struct error){ "" }));
    stacks_start();
    cells_start();
    poller_start();
    observer = hear;
    for (int i = 0; i < 2; i++) {
        slots[i] = mmap(NULL, slot_bytes(&recording.shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        recording.arena_fd, (off_t)slot_offset(&recording.shared, i));
        slots[i]->process.pid = getpid();
        slots[i]->order = recording.arena->claims++;
        put(i, EVENT_THREAD_START, getpid() + i, 7, 0);
        recording.arena->slot_states[recording.arena->slots_used++] = SLOT_READY;
    }
}

/* The held thread's ring is read last. A capital is a block's allocation, and a small letter its free. */
START_TEST(a_late_event_comes_before_any_newer_one)
{
    start();
    put(0, EVENT_ALLOCATE, 1, 3, 32);
    step_poll();
    ck_assert_str_eq(heard, "B");
    put(1, EVENT_ALLOCATE, 0, 3, 16);
    put(0, EVENT_FREE, 2, 2, 16);
    step_poll();
    ck_assert_str_eq(heard, "BAa");
}
END_TEST

START_TEST(a_turn_holds_any_number_of_events_and_numbers_wrap)
{
    start();
    put(1, EVENT_ALLOCATE, UINT32_MAX, 3, 16);
    put(1, EVENT_ALLOCATE, UINT32_MAX, 3, 32);
    put(0, EVENT_FREE, 0, 2, 32);
    put(0, EVENT_ALLOCATE, 0, 3, 48);
    put(1, EVENT_FREE, 1, 2, 48);
    put(0, EVENT_FREE, 2, 2, 16);
    step_poll();
    ck_assert_str_eq(heard, "ABbCca");
}
END_TEST

static void put_short(int thread, uint64_t address, uint32_t site)
{
    slot_hook_words(slots[thread])[slots[thread]->hooks.head++] = event_short(address, site ? 16 : 0, site);
}

START_TEST(a_short_event_has_the_turn_of_its_rings_previous_one)
{
    start();
    put(1, EVENT_ALLOCATE, 1, 3, 16);
    put(1, EVENT_SITE, 1, 2, 0);
    step_poll();
    put(0, EVENT_FREE, 2, 2, 32);
    put_short(0, 16, 0);
    put_short(1, 32, 1);
    put_short(1, 48, 1);
    put_short(1, 48, 0);
    step_poll();
    ck_assert_str_eq(heard, "ABCcba");
}
END_TEST

static uint64_t allocations_heard;

static void hear_in_order(enum ringprof_event_kind kind, const struct thread *thread, uint32_t stack,
                          uint64_t address, uint64_t size, uint64_t weight)
{
    (void)kind, (void)thread, (void)stack, (void)size, (void)weight;
    if (address != 16 * ++allocations_heard)
        ck_abort_msg("block %lu came in place of %lu", address / 16, allocations_heard);
}

/* The writers go round their rings many times between two polls, with laps of any length. */
START_TEST(spilled_events_keep_their_order)
{
    start();
    step_poll();
    observer = hear_in_order;
    static _Atomic int64_t no_budget;
    struct ring_writer writers[2];
    for (int i = 0; i < 2; i++)
        writers[i] = (struct ring_writer){ .position = slots[i]->hooks.head,
                                           .ring = &slots[i]->hooks,
                                           .data = slot_hook_words(slots[i]),
                                           .capacity = recording.shared.hook_words,
                                           .budget = i ? &no_budget : NULL };
    slots[0]->hooks.borrowed = slots[1]->hooks.borrowed = RING_LEAST_LAP;
    unsigned seed = 1, turn = 0, spills = 0;
    enum { BLOCKS = 300000 };
    for (uint64_t block = 1; block <= BLOCKS; block++) {
        turn += rand_r(&seed) % 50 == 0;
        struct ring_writer *writer = &writers[turn % 2];
        uint32_t words = 3 + rand_r(&seed) % 3;
        uint64_t *event = ring_reserve(writer, words) ?: ring_make_room(writer, words);
        if (!event) {
            ring_begin_wait(writer);
            recording.arena->is_full = true;
            spill_if_wanted();
            spills++;
            event = ring_make_room(writer, words);
        }
        if (!event)
            ck_abort_msg("no room was given back");
        memcpy(event,
               (uint64_t[]){ event_head(EVENT_ALLOCATE, words, turn), 16 * block, 16, FRAME_GIL, FRAME_GIL },
               words * sizeof *event);
        ring_commit(writer, words);
        if (block % 100000 == 0 || rand_r(&seed) % 100000 == 0)
            step_poll();
    }
    ck_assert_uint_gt(spills, 100);
    ck_assert_uint_eq(allocations_heard, BLOCKS);
}
END_TEST

/* Some blocks are freed by the next event, some by a later one and some never, and addresses are used again.
 * The run is over two upper halves, with a collector that is behind or not. */
START_TEST(totals_are_the_same_with_workers)
{
    start();
    observer = NULL;
    put(0, EVENT_ALLOCATE, 0, 3, 8);
    put(0, EVENT_FREE, 0, 2, 8);
    put(0, EVENT_SITE, 1, 2, 0);
    struct ring_writer writer = { .position = slots[0]->hooks.head,
                                  .ring = &slots[0]->hooks,
                                  .data = slot_hook_words(slots[0]),
                                  .capacity = recording.shared.hook_words };
    enum { PLACES = 20000, EVENTS = 1000000 };
    static uint32_t sizes[PLACES];
    uint64_t bytes = 16, calls = 1, temporary = 1, live = 0, peak = 16, upper = 0, polls_behind = 0;
    unsigned seed = 1, place = 0, last_allocated = PLACES;
    for (int i = 0; i < EVENTS; i++) {
        place = rand_r(&seed) % 4 ? (unsigned)rand_r(&seed) % PLACES : place;
        uint64_t address = 32 * (uint64_t)place + ((uint64_t)(place % 100 == 0) << 32);
        uint64_t size = sizes[place] ? 0 : 1 + rand_r(&seed) % (SHORT_SIZES - 1);
        temporary += !size && place == last_allocated;
        last_allocated = size ? place : last_allocated;
        bytes += size;
        calls += size != 0;
        live += size - sizes[place];
        peak = MAX(peak, live);
        sizes[place] = size;

        uint64_t *event;
        while (!(event = ring_reserve(&writer, 2) ?: ring_make_room(&writer, 2)))
            polls_behind += step_poll();
        event[0] = address >> 32 == upper ? event_short(address, size, size != 0)
                   : size                 ? event_head(EVENT_ALLOCATE_AGAIN, 2, 0) | event_site_bits(1)
                                          : event_head(EVENT_FREE, 2, 0);
        event[1] = address | size * (UINT64_C(1) << AGAIN_ADDRESS_BITS);
        upper = address >> 32;
        ring_commit(&writer, event_words(event[0]));
        if (i > EVENTS / 2 && i % 1000 == 0)
            step_poll();
    }
    step_poll();
    ck_assert_uint_gt(polls_behind, 4);

    struct heap *heap = heap_of(processes.items[0]);
    live_store(heap);
    uint64_t totals[CELL_COLUMNS] = { 0 };
    array_each(cell, &cells)
        for (int column = 0; column < CELL_COLUMNS; column++)
            totals[column] += cell->values[column];
    ck_assert_uint_eq(totals[COLUMN_BYTES], bytes);
    ck_assert_uint_eq(totals[COLUMN_CALLS], calls);
    ck_assert_uint_eq(totals[COLUMN_TEMPORARY], temporary);
    ck_assert_uint_eq(totals[COLUMN_LIVE], live);
    ck_assert_uint_eq(heap->spaces[SPACE_HEAP].peak_bytes, peak);
}
END_TEST

TEST_SUITE("order", totals_are_the_same_with_workers, spilled_events_keep_their_order,
           a_late_event_comes_before_any_newer_one, a_turn_holds_any_number_of_events_and_numbers_wrap,
           a_short_event_has_the_turn_of_its_rings_previous_one)
