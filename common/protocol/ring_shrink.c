/* ring_shrink.c: the part of ring.h that is not signal-safe. */
#include "common/protocol/ring.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The whole pages among these words. */
static void free_pages(const struct ring_reader *reader, uint64_t from, uint64_t to)
{
    uintptr_t page = getpagesize(),
              start = roundup((uintptr_t)(reader->data + MIN(from, reader->capacity)), page),
              end = (uintptr_t)(reader->data + to) / page * page;
    if (start < end)
        madvise((void *)start, end - start, MADV_REMOVE);
}

/* The writer may use the room that it has, or is just finding, and then pad. After that it keeps to short
 * laps.
 */
void ring_shrink(struct ring_reader *reader, _Atomic int64_t *budget)
{
    enum { REACH = EVENT_MAX_WORDS + 1 };
    _Static_assert(MAX((int)RING_STRIDE, (int)RING_LEAST_LAP) < REACH, "it reaches further");
    struct ring *ring = reader->ring;
    uint64_t borrowed = atomic_exchange(&ring->borrowed, RING_SHRINKING);
    if (atomic_load(&ring->head) == reader->position) {
        uint64_t offset = reader->position & (reader->capacity - 1);
        free_pages(reader, 2 * REACH, offset);
        free_pages(reader, MAX(2 * REACH, offset + REACH), reader->capacity);
        atomic_store(&ring->longest_lap, MIN(atomic_load(&ring->longest_lap), 2 * REACH));
    }
    atomic_store(&ring->borrowed, 0);
    atomic_fetch_add(budget, (int64_t)MIN(borrowed, reader->capacity));
}
