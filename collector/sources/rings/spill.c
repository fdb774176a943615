#include "collector/sources/rings/spill.h"

#include "collector/sources/rings/slots.h"
#include "collector/store/stacks.h"

#include <sys/param.h>

enum {
    /* How long the main loop can be away follows the number of stacks. */
    LEAST_BYTES = 8 << 20,
    BYTES_PER_STACK = 256,
    MOST_BYTES = 512 << 20,
    MOST_RUN_WORDS = 8192, /* Writers get more room only between two runs. */

    PATIENCE_NS =
        MILLISECOND, /* Below this, a full ring only says that the main loop is slower than its writer. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t away_since_ns, spilled_bytes;
static uint64_t most_bytes, allowed_bytes = LEAST_BYTES;

/* Its writer takes the room that it gets back for a sign that the event has been seen to. */
static bool is_awaited(const uint64_t *event, uint64_t head)
{
    return event_kind(head) == EVENT_COMMIT && event_words(head) > 1 && event[1] == RANGE_LAST_LOOK;
}

static size_t bytes_of(uint64_t start, uint64_t end)
{
    return sizeof(struct spilled) + (end - start) * sizeof(uint64_t);
}

static bool spill_run(struct slot *slot, struct ring_reader *reader, uint64_t end)
{
    uint64_t head, first = 0, last = 0;
    const uint64_t *words = NULL;
    for (const uint64_t *event; (event = ring_next(reader, end, &head)) && !is_awaited(event, head);) {
        if (!words) {
            words = event;
            first = last = reader->position - event_words(head);
        }
        if (event != words + (last - first) || reader->position != last + event_words(head) ||
            last - first > MOST_RUN_WORDS)
            break;
        last = reader->position;
    }
    struct spilled *run = words ? malloc(bytes_of(first, last)) : NULL;
    if (!run)
        return false;
    *run = (struct spilled){ NULL, first, last };
    memcpy(run->words, words, (last - first) * sizeof *words);
    *(slot->spilled ? &slot->last_spilled->next : &slot->spilled) = run;
    slot->last_spilled = run;
    spilled_bytes += bytes_of(first, last);
    slot->released = reader->position = last;
    ring_release(reader);
    return true;
}

static void spill(struct slot *slot)
{
    struct ring_reader reader = { &slot->shared->hooks, slot_hook_words(slot->shared),
                                  recording.shared.hook_words, .position = slot_read_so_far(slot) };
    /* One that could borrow nothing is among more busy writers than we can serve. */
    if (!reader.ring->writer_waits || !reader.ring->borrowed)
        return;
    uint64_t end = ring_end(&reader, atomic_load_explicit(&reader.ring->head, memory_order_acquire));
    while (spilled_bytes < allowed_bytes && spill_run(slot, &reader, end))
        continue;
    if (spilled_bytes >= allowed_bytes)
        recording.arena->is_full = true;
}

void spill_if_wanted(void)
{
    if (spilled_bytes < allowed_bytes && recording.arena->is_full &&
        atomic_exchange(&recording.arena->is_full, false))
        slots_each(spill);
}

static void *serve(void *unused)
{
    for (;;) {
        futex_wait(&recording.arena->is_full, false, 3600 * SECOND);
        pthread_mutex_lock(&lock);
        int64_t early_ns = (int64_t)(away_since_ns + PATIENCE_NS - recording_now());
        if (early_ns <= 0) {
            allowed_bytes = most_bytes;
            spill_if_wanted();
            allowed_bytes = MIN(spilled_bytes, most_bytes);
        }
        bool is_left = recording.arena->is_full && (early_ns > 0 || spilled_bytes >= most_bytes);
        pthread_mutex_unlock(&lock);
        if (is_left)
            usleep(PATIENCE_NS / 1000);
    }
    return unused;
}

void spill_hold(void)
{
    pthread_mutex_lock(&lock);
    if (!spilled_bytes && recording.arena->is_full)
        recording.arena->is_full = false;
}

void spill_let_go(bool is_busy)
{
    static bool has_thread;
    pthread_t thread;
    if (is_busy && !has_thread && (has_thread = true) && pthread_create(&thread, NULL, serve, NULL) == 0)
        pthread_detach(thread);
    away_since_ns = recording_now();
    most_bytes = MIN(LEAST_BYTES + BYTES_PER_STACK * stacks.nodes.count, MOST_BYTES);
    pthread_mutex_unlock(&lock);
}

void spill_drop_first(struct slot *slot)
{
    struct spilled *run = slot->spilled;
    slot->spilled = run->next;
    spilled_bytes -= bytes_of(run->start, run->end);
    /* So that the backlog shrinks, even if its writers are faster than we are. */
    allowed_bytes -= MIN(bytes_of(run->start, run->end) / 4, allowed_bytes);
    free(run);
}
