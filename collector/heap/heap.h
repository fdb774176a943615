/* heap.h: follows one process's blocks in the order in which they were allocated and freed, and charges the
 * cells. A zeroed heap is empty. */
#pragma once

#include "collector/heap/blocks.h"
#include "common/format/format.h"
#include "common/protocol/events.h"

struct cell;
struct process;
struct thread;

struct heap_event {
    uint64_t address, size;
    struct thread *thread; /* NULL marks a gap in the queue. */
    uint32_t cell;         /* Of an allocation. */
    uint8_t kind, space;
    bool is_after_others;
};

struct heap_space {
    struct blocks blocks;

    uint64_t live_bytes;             /* Unsigned, so that nonsense from a ring just wraps. */
    int64_t peak_bytes, slice_bytes; /* The most ever, and in this slice. */

    /* Counts new peaks. A cell saves its live bytes when it first changes after one, so a peak costs nothing.
     */
    uint64_t peak_number;
    uint64_t dated_number, written_number, peak_ns;
};

struct heap {
    struct heap_space spaces[SPACE_COUNT];
    void *mappings; /* A tsearch() tree, which SPACE_MAPPED has in place of blocks. */

    /* Events that came before their turn, each at its number modulo the capacity. None outlasts a drain. */
    uint32_t next_number;
    struct heap_event *queue;
    uint32_t queue_capacity, queued, queue_end;
    bool has_gaps; /* Numbers have been passed over, and may yet come. */

    uint64_t missed_frees; /* Of the process's count, those that heap_forget() has answered. */
    bool has_forgotten;
};

/* The process has ended: forgets the addresses. The totals stay. */
void heap_end(struct heap *heap);

/* Frees were missed, so no block is known to be live any more. */
void heap_forget(struct process *process);

/* The cell's live bytes at the peak so far. */
int64_t heap_bytes_at_peak(const struct heap *heap, const struct cell *cell);
