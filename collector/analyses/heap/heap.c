/* heap.c: follows each process's blocks in the order in which they were allocated and freed. */
#include "collector/analyses/heap/mappings.h"
#include "collector/analyses/heap/weights.h"
#include "collector/store/records.h"

static __attribute__((noinline)) void drop(struct heap_space *space, struct block block)
{
    struct weight weight = block_weight(block);
    live_change(space, block.cell, -weight.bytes, -weight.blocks);
}

ALWAYS_INLINE struct cell *insert(struct heap_space *space, uint64_t address, struct block block,
                                  struct weight weight)
{
    /* An address is allocated twice when its free was made out of our sight. */
    struct block stale = blocks_put(&space->blocks, address, block);
    if (unlikely(stale.cell))
        drop(space, stale);
    return live_change(space, block.cell, weight.bytes, weight.blocks);
}

/* A plain event is of the heap proper, is not sampled and has no observer. */
ALWAYS_INLINE void allocate(struct heap_space *space, struct heap_thread *own, const struct heap_event *event,
                            bool is_plain)
{
    enum space index = is_plain ? SPACE_HEAP : event->space;
    uint64_t size = event->size & (BLOCK_MAX_SIZE - 1);
    uint32_t id = live_cell(event->thread, event->thread->label, index, event->stack);
    struct block block = is_plain ? (struct block){ size, id } : block_make(size, id);
    struct weight weight = is_plain ? weight_of_exact(block) : block_weight(block);
    struct cell *cell = insert(space, event->address, block, weight);
    cell->values[COLUMN_BYTES] += weight.bytes;
    cell->values[COLUMN_CALLS] += weight.blocks;
    own->last_allocated[index] = event->address;
    if (!is_plain && observer)
        live_observe(event->thread, block.cell, false, event->address, size, weight.bytes);
}

ALWAYS_INLINE void release(struct heap_space *space, struct heap_thread *own, const struct heap_event *event,
                           bool is_plain)
{
    struct block block = own->last_freed = blocks_take(&space->blocks, event->address);
    if (!block.cell) /* It is from before a fork or from before the recording. */
        return;
    struct weight weight = is_plain ? weight_of_exact(block) : block_weight(block);
    struct cell *cell = live_change(space, block.cell, -weight.bytes, -weight.blocks);
    own->last_was_temporary = (cell->thread == event->thread) &
                              (own->last_allocated[is_plain ? SPACE_HEAP : event->space] == event->address) &
                              !event->is_after_others;
    cell->values[COLUMN_TEMPORARY] += own->last_was_temporary * weight.blocks;
    if (!is_plain && observer)
        live_observe(event->thread, block.cell, true, event->address, block_requested_size(block),
                     weight.bytes);
}

static __attribute__((noinline)) void restore(struct heap_space *space, struct heap_thread *own,
                                              const struct heap_event *event)
{
    struct block block = own->last_freed;
    if (!block.cell || cells.items[block.cell].space != event->space)
        return;
    struct weight weight = block_weight(block);
    insert(space, event->address, block, weight)->values[COLUMN_TEMPORARY] -=
        own->last_was_temporary * weight.blocks;
    own->last_freed.cell = 0;
    if (observer)
        observer(RINGPROF_EVENT_RESTORE, event->thread, cells.items[block.cell].node, event->address,
                 block_requested_size(block), weight.bytes);
}

/* An allocation and its free with nothing between them need no table, unless they make a peak. */
ALWAYS_INLINE bool settle_pair(struct heap_space *space, struct heap_thread *own,
                               const struct heap_event *event)
{
    const struct heap_event *next = event + 1;
    if (next->address != event->address || next->kind != EVENT_FREE || next->thread != event->thread ||
        next->space != SPACE_HEAP || (int64_t)(space->live_bytes + event->size) > space->slice_bytes ||
        !blocks_surely_lack(&space->blocks, event->address))
        return false;
    uint32_t id = live_cell(event->thread, event->thread->label, SPACE_HEAP, event->stack);
    struct cell *cell = cell_touch(id);
    cell->values[COLUMN_BYTES] += event->size;
    cell->values[COLUMN_CALLS]++;
    cell->values[COLUMN_TEMPORARY]++;
    own->last_allocated[SPACE_HEAP] = event->address;
    own->last_freed = (struct block){ event->size & (BLOCK_MAX_SIZE - 1), id };
    own->last_was_temporary = true;
    return true;
}

static __attribute__((noinline)) void apply(struct heap *heap, const struct heap_event *event)
{
    struct heap_space *space = &heap->spaces[event->space];
    if (event->space == SPACE_MAPPED)
        mappings_apply(heap, *event);
    else if (event->kind == EVENT_ALLOCATE)
        allocate(space, heap_thread(event->thread), event, false);
    else if (event->kind == EVENT_FREE)
        release(space, heap_thread(event->thread), event, false);
    else if (event->kind == EVENT_RESIZE_FAILED)
        restore(space, heap_thread(event->thread), event);
}

static void on_heap(struct process *process, const struct heap_event *events, size_t count)
{
    struct heap *heap = heap_of(process);
    struct heap_space *space = &heap->spaces[SPACE_HEAP];
    bool is_plain = !observer && !recording.settings.sample_bytes;
    for (const struct heap_event *event = events, *end = events + count; event < end; event++) {
        struct heap_thread *own = heap_thread(event->thread);
        const struct heap_event *later = &events[look_ahead(event - events, count, 1)];
        __builtin_prefetch(blocks_shortcut(&space->blocks, later->address), 1);
        if (unlikely(!is_plain || event->space != SPACE_HEAP || event->kind > EVENT_ALLOCATE))
            apply(heap, event);
        else if (event->kind == EVENT_FREE)
            release(space, own, event, true);
        else if (event + 1 < end && settle_pair(space, own, event))
            event++;
        else
            allocate(space, own, event, true);
    }
}

static void forget_addresses(struct heap *heap)
{
    for (int space = 0; space < SPACE_COUNT; space++)
        blocks_free(&heap->spaces[space].blocks);
    mappings_free(heap);
}

/* Frees were missed, so no block is known to be live any more. */
static void forget_blocks(struct process *process)
{
    struct heap *heap = heap_of(process);
    bool had_blocks = false;
    array_each(thread, &process->threads) {
        heap_thread(*thread)->last_freed.cell = 0;
        each_live_cell(id, *thread) {
            struct live live = lives.items[*id];
            had_blocks |= live.blocks != 0;
            if (live.blocks)
                live_change(&heap->spaces[cells.items[*id].space], *id, (int64_t)-live.bytes,
                            (int64_t)-live.blocks);
        }
    }
    forget_addresses(heap);
    if (had_blocks && !heap->has_forgotten)
        note_text(process,
                  "some frees in %s were missed, so `live` and `peak` leave out the blocks from before that",
                  process->name);
    heap->has_forgotten |= had_blocks;
}

static void on_loss(struct process *process, const struct loss *loss)
{
    if (loss->calls || loss->bytes) {
        cell_charge_marker(process_rest(process), MARKER_LOST, COLUMN_CALLS, loss->calls);
        cell_charge_marker(process_rest(process), MARKER_LOST, COLUMN_BYTES, loss->bytes);
    }
    if (loss->has_frees)
        forget_blocks(process);
}

/* The totals stay, for the last slice. */
static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    if (heap_of_if_any(process))
        forget_addresses(heap_of(process));
}

/* A peak is as long as the list of stacks. */
static void write_peak(struct process *process, enum space index)
{
    struct heap *heap = heap_of(process);
    struct heap_space *space = &heap->spaces[index];
    space->written_number = space->peak_number;
    record_add((struct pending){ { RECORD_PEAK, .peak = { 0, index, space->peak_ns, space->peak_bytes, 0 } },
                                 process,
                                 .modes = MODE_ALLOCATIONS });
    array_each(thread, &process->threads)
        each_live_cell(id, *thread)
            if (cells.items[*id].space == index && bytes_at_peak(heap, *id))
                cell_touch(*id)->values[COLUMN_PEAK] = bytes_at_peak(heap, *id);
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (!heap_of_if_any(process))
        return;
    mappings_settle(process);
    for (int index = 0; index < SPACE_COUNT; index++) {
        struct heap_space *space = &heap_of(process)->spaces[index];
        process->allocated_bytes[index] = space->slice_bytes;
        space->slice_bytes = (int64_t)space->live_bytes;
        if (space->dated_number != space->peak_number)
            space->peak_ns = (recording.slice_start_ns + slice->end_ns) / 2;
        space->dated_number = space->peak_number;
        if (slice->is_aged && space->written_number != space->peak_number)
            write_peak(process, index);
    }
}

/* Peaks start again from what is in use now. */
static void begin_file(struct process *process)
{
    static bool has_noted_pause;
    if (recording.was_paused && recording.modes & MODE_ALLOCATIONS && !has_noted_pause) {
        has_noted_pause = true;
        note_add(NULL, NOTE_TEXT, FILES_LATER,
                 "`peak` leaves out the blocks that were allocated while recording was paused");
    }
    for (int index = 0; heap_of_if_any(process) && index < SPACE_COUNT; index++) {
        struct heap_space *space = &heap_of(process)->spaces[index];
        space->peak_bytes = (int64_t)space->live_bytes;
        space->peak_number += space->peak_number != 0;
        space->dated_number = space->peak_number;
        space->peak_ns = recording.slice_start_ns;
    }
}

static void keep(struct process *process)
{
    const struct heap *heap = heap_of_if_any(process);
    if (!heap)
        return;
    mappings_keep(heap);
    array_each(thread, &process->threads) {
        if (!(*thread)->has_left) /* A realloc that is under way may yet put its block back. */
            cell_keep(heap_thread(*thread)->last_freed.cell);
        each_live_cell(id, *thread) {
            if (lives.items[*id].blocks || bytes_at_peak(heap, *id))
                cell_keep(*id);
            else
                lives.items[*id] = (struct live){ 0 };
        }
    }
}

static void free_thread(struct thread *thread)
{
    each_live_cell(id, thread)
        lives.items[*id] = (struct live){ 0 };
}

const struct stage heap_analysis = {
    .on_process_end = on_process_end,
    .on_heap = on_heap,
    .on_loss = on_loss,
    .end_slice = end_slice,
    .begin_file = begin_file,
    .keep = keep,
    .free_thread = free_thread,
};
