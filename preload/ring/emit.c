#include "preload/ring/emit.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define STALL_LIMIT_NS (3 * SECOND)
#define WAIT_NS (20 * MILLISECOND)

bool emit_collector_lives(void)
{
    if (!arena_collector_lives(session.arena))
        process_stop_recording();
    else if (process.shared)
        return true;
    return false;
}

/* If the collector does not even answer its doorbell, the other threads and processes need not wait either.
 */
static void give_up(struct thread *thread, uint64_t tail)
{
    thread->stalled_at = tail + 1;
    if (atomic_load(&session.arena->doorbell) == DOORBELL_RUNG)
        session.arena->is_stalled = true;
}

/* On a crowded processor, each thread may run for a few ticks before the collector has its next turn. */
static int64_t stall_limit_ns(void)
{
    return STALL_LIMIT_NS + 4 * session.settings.tick_ns * process.thread_count;
}

static uint64_t *wait_for_room(struct thread *thread, struct ring_writer *writer, uint32_t words)
{
    uint64_t tail = atomic_load(&writer->ring->tail);
    /* Waits are counted rather than timed: the whole job may have been suspended meanwhile. */
    for (int64_t waited_ns = 0;
         thread->stalled_at != tail + 1 && !session.arena->is_stalled && emit_collector_lives();) {
        uint64_t *event = ring_make_room(writer, words);
        if (event)
            return event;
        ring_begin_wait(writer);
        arena_wake_collector(session.arena);
        if (!atomic_exchange(&session.arena->is_full, true))
            futex_wake(&session.arena->is_full);
        uint32_t rounds = session.arena->rounds;
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        /* Thousands of threads that woke so often would leave the collector no time. */
        int64_t wait_ns = MIN(WAIT_NS * (1 + process.thread_count / 32), SECOND);
        ring_wait(writer, tail, wait_ns);
        int64_t slept_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
        /* A collector that is busy with thousands of other rings gets longer. */
        waited_ns += MIN(slept_ns, wait_ns) / (rounds == session.arena->rounds ? 1 : 32);

        uint64_t moved = atomic_load(&writer->ring->tail);
        if (moved != tail)
            waited_ns = 0;
        else if (waited_ns > stall_limit_ns())
            give_up(thread, tail);
        tail = moved;
    }
    return NULL;
}

uint64_t *emit_make_room(struct thread *thread, struct channel *channel, uint32_t words)
{
    int saved_errno = errno;
    uint64_t *event = ring_make_room(&channel->writer, words);
    if (!event && channel == &thread->hooks)
        event = wait_for_room(thread, &channel->writer, words);
    else if (ring_is_filling(&channel->writer) && emit_collector_lives())
        arena_wake_collector(session.arena);
    errno = saved_errno;
    return event;
}

bool emit_event(struct thread *thread, enum event_kind kind, uint32_t value, const void *payload,
                size_t bytes)
{
    uint32_t words = 1 + (bytes + 7) / 8;
    uint64_t *event = emit_reserve(thread, &thread->hooks, words);
    if (!event)
        return false;
    memcpy(event + 1, payload, bytes);
    emit_commit(&thread->hooks, event, event_head(kind, words, value));
    return true;
}
