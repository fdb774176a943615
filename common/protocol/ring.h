/* ring.h: carries events from one writer to one reader through shared memory, with no lock.
 * Positions count words and only grow. An event never wraps: a pad takes the rest of a lap.
 * Signal-safe. The reader trusts nothing that it finds in the shared part. */
#pragma once

#include "common/base/system.h"
#include "common/protocol/events.h"

/* Rings that share a budget begin with laps of this many words. A busy writer borrows more while there is
 * any, and the reader takes it back from an idle one. So their memory follows the work, and not their number.
 */
enum { RING_LEAST_LAP = 2048 };

enum { RING_STRIDE = 2048 }; /* The writer looks at the reader's position at least this often. */

#define RING_SHRINKING (UINT64_C(1) << 63)

struct ring {
    _Alignas(128) _Atomic uint64_t head; /* The writer's: all before it is whole. */
    _Atomic uint64_t longest_lap;        /* About how many words have ever been written to. */
    _Atomic uint64_t borrowed;           /* Words, or RING_SHRINKING while the reader frees its pages. */
    _Alignas(128) _Atomic uint64_t tail; /* The reader's: all before it may be overwritten. */
    _Atomic uint32_t writer_waits;       /* A futex. */
};

struct ring_writer {
    uint64_t position, limit; /* Between them is room that is known to be free. */
    uintptr_t origin;         /* Where position 0 would be, seen from this lap. */
    struct ring *ring;
    uint64_t *data;
    uint64_t capacity; /* In words: a power of two, and at least twice the largest event. */
    int64_t lap_start_ns;
    _Atomic int64_t *budget; /* The words that are left to borrow. NULL: it may use all its ring. */
};

/* Finds room without waiting, or returns NULL. Call it when ring_reserve() fails. */
uint64_t *ring_make_room(struct ring_writer *writer, uint32_t words);

/* Forgets an event that was begun and not committed, whatever instruction it stopped at. */
void ring_rewind(struct ring_writer *writer);

/* Whether the reader is far enough behind to be worth waking. */
bool ring_is_filling(const struct ring_writer *writer);

/* Lets the reader see that ring_wait() is about to be called. */
void ring_begin_wait(struct ring_writer *writer);

/* Sleeps until the reader has moved on from `tail`, or for `limit_ns`. */
void ring_wait(struct ring_writer *writer, uint64_t tail, int64_t limit_ns);

static inline bool ring_has_room(const struct ring_writer *writer, uint32_t words)
{
    return likely(writer->position + words <= writer->limit);
}

static inline uint64_t *ring_cursor(const struct ring_writer *writer)
{
    return (uint64_t *)(writer->origin + writer->position * sizeof(uint64_t));
}

static inline uint64_t *ring_reserve(const struct ring_writer *writer, uint32_t words)
{
    return ring_has_room(writer, words) ? ring_cursor(writer) : NULL;
}

/* Takes a copy from before the event was written, which the compiler can keep in registers. */
static inline void ring_commit_from(struct ring_writer *writer, struct ring_writer before, uint32_t words)
{
    __builtin_prefetch(ring_cursor(&before) + 48, 1); /* The reader's core has had that line last. */
    writer->position = before.position + words;
    atomic_store_explicit(&before.ring->head, before.position + words, memory_order_release);
}

static inline void ring_commit(struct ring_writer *writer, uint32_t words)
{
    ring_commit_from(writer, *writer, words);
}

struct ring_reader {
    struct ring *ring;
    const uint64_t *data;
    uint64_t capacity;
    uint64_t position;
    bool damaged; /* Some bytes made no sense and were passed over. */
};

/* Where reading may go to, given a head that was loaded from shared memory. */
static inline uint64_t ring_end(struct ring_reader *reader, uint64_t head)
{
    if (likely(head - reader->position <= reader->capacity))
        return head;
    reader->damaged = true;
    return reader->position = head;
}

/* Returns the next event before `end`, or NULL. Use `*head`: the copy in the ring may change. */
static inline const uint64_t *ring_next(struct ring_reader *reader, uint64_t end, uint64_t *head)
{
    while (reader->position != end) {
        uint64_t offset = reader->position & (reader->capacity - 1), lap_left = reader->capacity - offset;
        *head = *(const volatile uint64_t *)&reader->data[offset];
        bool is_pad = event_kind(*head) == EVENT_PAD;
        uint64_t words = is_pad ? lap_left : event_words(*head);
        if (unlikely(words - 1 >= lap_left || words > end - reader->position)) {
            reader->damaged = true;
            reader->position = end;
            break;
        }
        reader->position += words;
        if (likely(!is_pad))
            return &reader->data[offset];
    }
    return NULL;
}

/* Gives the room of all that was read back to the writer. */
void ring_release(struct ring_reader *reader);

/* Takes back what the writer has borrowed and, unless there is more to read, frees most of the pages. The
 * writer may be anywhere meanwhile, and does not wait. Not signal-safe. */
void ring_shrink(struct ring_reader *reader, _Atomic int64_t *budget);
