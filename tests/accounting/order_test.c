/* order_test.c: plays two threads on real rings, to hold one exactly between a number and its event. */
#include "collector/events/stage.h"
#include "collector/steps.h"
#include "collector/store/cells.h"
#include "collector/system/poller.h"
#include "tests/unit/suite.h"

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

TEST_SUITE("order", a_late_event_comes_before_any_newer_one)
