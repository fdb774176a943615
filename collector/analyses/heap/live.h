/* live.h: the heap analysis's state: the live bytes and the peak of each space, and of the cells that its
 * blocks are charged to. */
#pragma once

#include "collector/analyses/heap/blocks.h"
#include "collector/events/stage.h"
#include "collector/store/cells.h"

/* What a cell had live when its tallies began. */
struct touched {
    uint64_t bytes, blocks;
    uint32_t cell;
};

struct heap_space {
    struct blocks blocks;
    ARRAY(struct touched) touched;
    uint64_t live_bytes;             /* Unsigned, so that nonsense from a ring just wraps. */
    int64_t peak_bytes, slice_bytes; /* The most ever, and in this slice. */
    /* Counts new peaks. A cell saves its live bytes when it first changes after one, so a peak costs nothing.
     */
    uint64_t peak_number;
    uint64_t dated_number, written_number, peak_ns;
};

struct heap {
    struct heap_space spaces[SPACE_COUNT];
    struct mappings *mappings; /* Which SPACE_MAPPED has in place of blocks. */
    bool has_forgotten;
    bool has_changes; /* That may not have been applied yet. See changes.h. */
};

struct heap_thread {
    uint64_t last_allocated[SPACE_COUNT];
    uint32_t last_cell[SPACE_COUNT];
    struct block last_freed;
    bool last_was_temporary;
};

extern const struct stage heap_analysis;
STAGE_STATE(heap_analysis, process, struct heap, heap_unsettled)
STAGE_STATE(heap_analysis, thread, struct heap_thread, heap_thread)

/* Returns once all that was queued for the heap has been applied. */
void changes_settle(struct heap *heap);

/* These come before any look at a process's heap, at its threads' state or at its cells' `lives`. */
static inline struct heap *heap_of_if_any(struct process *process)
{
    struct heap *heap = heap_unsettled_if_any(process);
    if (heap && heap->has_changes)
        changes_settle(heap);
    return heap;
}

static inline struct heap *heap_of(struct process *process)
{
    return heap_of_if_any(process) ?: heap_unsettled(process);
}

struct live {
    uint64_t peak_number, bytes_at_peak, bytes, blocks;
    uint64_t allocated_bytes, calls, temporary; /* Tallies that the store is yet to get. */
    bool is_touched;
};

extern ARRAY(struct live) lives; /* By cell, as far as live_cell() has been asked for one. */

void live_extend(uint32_t id);

static inline uint32_t live_cell(struct thread *thread, uint32_t label, enum space space, uint32_t stack)
{
    uint32_t id = cell_find(thread, label, space, stack);
    if (unlikely(id >= lives.count))
        live_extend(id);
    return id;
}

void live_begin_tallies(struct heap_space *space, uint32_t id);

/* Neither this nor live_change() looks at the store, so any thread may call them for a heap that it has. */
ALWAYS_INLINE struct live *live_touch(struct heap_space *space, uint32_t id)
{
    struct live *live = &lives.items[id];
    if (unlikely(!live->is_touched))
        live_begin_tallies(space, id);
    return live;
}

ALWAYS_INLINE struct live *live_change(struct heap_space *space, uint32_t id, int64_t bytes, int64_t blocks)
{
    struct live *live = live_touch(space, id);
    if (live->peak_number != space->peak_number) {
        live->peak_number = space->peak_number;
        live->bytes_at_peak = live->bytes;
    }
    live->bytes += bytes;
    live->blocks += blocks;
    space->live_bytes += bytes;
    if (blocks > 0 && bytes > 0 && (int64_t)space->live_bytes > space->slice_bytes) {
        space->slice_bytes = (int64_t)space->live_bytes;
        if (space->slice_bytes > space->peak_bytes) {
            space->peak_bytes = space->slice_bytes;
            space->peak_number++;
        }
    }
    return live;
}

/* Moves the tallies to the cells. */
void live_store(struct heap *heap);

#define each_live_cell(id, thread)             \
    if (heap_of_if_any((thread)->process))     \
        array_each(id, &cells_of(thread)->all) \
            if (*(id) < lives.count)

static inline int64_t bytes_at_peak(const struct heap *heap, uint32_t id)
{
    const struct live *live = &lives.items[id];
    return (int64_t)(live->peak_number == heap->spaces[cells.items[id].space].peak_number
                         ? live->bytes_at_peak
                         : live->bytes);
}

/* Tells the observer of a block that is charged to the cell. */
void live_observe(const struct thread *thread, uint32_t cell, bool is_freed, uint64_t address, uint64_t size,
                  uint64_t weight);
