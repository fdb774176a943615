/* heap.c: follows each process's blocks in the order in which they were allocated and freed. */
#include "collector/analyses/heap/changes.h"
#include "collector/analyses/heap/mappings.h"
#include "collector/store/records.h"
#include "collector/system/recording.h"

static void on_heap(struct process *process, const struct heap_event *events, size_t count)
{
    for (size_t i = 0; (i += changes_queue(process, events + i, count - i)) < count; i++) {
        if (events[i].space == SPACE_MAPPED)
            mappings_apply(heap_of(process), events[i]);
        else
            changes_apply(heap_of(process), &events[i]);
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

static void refresh(struct process *process)
{
    if (heap_of_if_any(process))
        live_store(heap_of(process));
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (!heap_of_if_any(process))
        return;
    mappings_settle(process);
    live_store(heap_of(process));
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
    struct heap *heap = heap_of_if_any(process);
    if (!heap)
        return;
    live_store(heap);
    mappings_keep(heap);
    array_each(thread, &process->threads) {
        const struct heap_thread *own = heap_thread(*thread);
        if (!(*thread)->has_left) {
            cell_keep(own->last_freed.cell); /* A realloc that is under way may yet put its block back. */
            for (int index = 0; index < SPACE_COUNT; index++)
                cell_keep(own->last_cell[index]);
        }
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
    .refresh = refresh,
    .end_slice = end_slice,
    .begin_file = begin_file,
    .keep = keep,
    .free_thread = free_thread,
};
