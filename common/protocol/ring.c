#include "common/protocol/ring.h"

#include <sys/param.h>

/* A slow writer starts its next lap early, and so keeps only a few pages of its ring resident. */
static bool should_turn_early(const struct ring_writer *writer, uint64_t tail, uint64_t offset,
                              uint32_t words)
{
    int64_t behind_reader = (int64_t)(offset - (writer->position - tail));
    return behind_reader > RING_STRIDE / 2 + (int64_t)words && behind_reader > (int64_t)offset / 2 &&
           clock_ns(CLOCK_MONOTONIC_COARSE) - writer->lap_start_ns > 50 * MILLISECOND;
}

/* How far this lap may go. It doubles, if it must and can, to hold so many words. */
static uint64_t lap_end(const struct ring_writer *writer, uint64_t wanted)
{
    if (!writer->budget)
        return writer->capacity;
    atomic_thread_fence(memory_order_seq_cst); /* ring_shrink() sees our head, or we see that it has begun. */
    uint64_t borrowed = atomic_load(&writer->ring->borrowed);
    uint64_t end = RING_LEAST_LAP + (borrowed & RING_SHRINKING ? 0 : borrowed);
    if (wanted <= end || borrowed & RING_SHRINKING || atomic_load(writer->budget) < (int64_t)end ||
        !atomic_compare_exchange_strong(&writer->ring->borrowed, &borrowed, borrowed + end))
        return end;
    atomic_fetch_sub(writer->budget, (int64_t)end);
    return 2 * end;
}

uint64_t *ring_make_room(struct ring_writer *writer, uint32_t words)
{
    uint64_t tail = atomic_load_explicit(&writer->ring->tail, memory_order_acquire);
    uint64_t used = writer->position - tail;
    if (used > writer->capacity)
        return NULL;
    uint64_t room = writer->capacity - used;
    uint64_t offset = writer->position & (writer->capacity - 1), lap_left = writer->capacity - offset;
    bool turns = lap_left < words || should_turn_early(writer, tail, offset, words);
    uint64_t end = lap_end(writer, turns ? 0 : offset + words);
    if (offset <= end && offset > atomic_load_explicit(&writer->ring->longest_lap, memory_order_relaxed))
        atomic_store_explicit(&writer->ring->longest_lap, offset, memory_order_relaxed);
    /* An event that is longer than a lap runs over its end. */
    if (turns || (offset + words > end && offset > words)) {
        if (room < lap_left + words)
            return NULL;
        writer->data[offset] = event_head(EVENT_PAD, 0, 0);
        writer->position += lap_left;
        room -= lap_left;
        offset = 0;
        lap_left = writer->capacity;
    }
    if (room < words)
        return NULL;
    if (offset == 0)
        writer->lap_start_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

    uint64_t usable = MIN(MAX(MIN(RING_STRIDE, end - MIN(offset, end)), words), room);
    writer->origin = (uintptr_t)writer->data - (writer->position - offset) * sizeof(uint64_t);
    writer->limit = writer->position + MIN(usable, lap_left);
    return ring_cursor(writer);
}

void ring_rewind(struct ring_writer *writer)
{
    writer->limit = 0;
    writer->position = atomic_load_explicit(&writer->ring->head, memory_order_relaxed);
}

bool ring_is_filling(const struct ring_writer *writer)
{
    return writer->position - atomic_load_explicit(&writer->ring->tail, memory_order_relaxed) >=
           writer->capacity / 2;
}

void ring_begin_wait(struct ring_writer *writer)
{
    atomic_store(&writer->ring->writer_waits, 1);
}

void ring_wait(struct ring_writer *writer, uint64_t tail, int64_t limit_ns)
{
    ring_begin_wait(writer);
    if (atomic_load(&writer->ring->tail) == tail)
        futex_wait(&writer->ring->writer_waits, 1, limit_ns);
}

void ring_release(struct ring_reader *reader)
{
    atomic_store(&reader->ring->tail, reader->position);
    if (atomic_load(&reader->ring->writer_waits)) {
        atomic_store(&reader->ring->writer_waits, 0);
        futex_wake(&reader->ring->writer_waits);
    }
}
