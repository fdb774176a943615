#include "collector/drain.h"

#include "collector/heap/order.h"
#include "collector/ingest.h"
#include "collector/output/notes.h"
#include "collector/waiting/locks.h"
#include "collector/watch/perf.h"
#include "collector/watch/slots.h"

#include <sys/param.h>

/* How far ahead of their turn events are queued. The rest wait in their rings. */
enum { LEAST_WINDOW = 1 << 16, WINDOW_PER_SLOT = 256 };

static uint64_t hooks_head(struct slot *slot)
{
    struct ring_reader *reader = &slot->hooks.reader;
    return ring_end(reader, atomic_load_explicit(&reader->ring->head, memory_order_acquire));
}

/* Reads each ring up to its `hooks_end`. Returns whether all have reached their goals. */
static bool read_round(struct process *process, uint32_t limit, uint32_t *waiting)
{
    struct heap *heap = &process->heap;
    if (heap->has_gaps)
        array_each(slot, &process->slots)
            ingest_hooks(*slot, hooks_head(*slot), heap->next_number, &(uint32_t){ 0 });
    bool is_done = true;
    array_each(slot, &process->slots)
        if (!ingest_hooks(*slot, (*slot)->hooks_end, limit, waiting))
            is_done &= (int64_t)((*slot)->hooks_goal - (*slot)->hooks.reader.position) <= 0;
    return is_done;
}

static void look_again(struct process *process)
{
    atomic_fetch_add_explicit(&recording.arena->rounds, 1, memory_order_relaxed);
    slots_adopt_threads(process);
    array_each(slot, &process->slots)
        (*slot)->hooks_end = hooks_head(*slot);
}

static void read_hooks(struct process *process)
{
    struct heap *heap = &process->heap;
    uint32_t window = MAX(LEAST_WINDOW, WINDOW_PER_SLOT * process->slots.count), waiting = 0;
    for (bool is_first = true;; is_first = false, look_again(process)) {
        uint32_t first = heap->next_number;
        bool is_done = read_round(process, first + window, &waiting);
        if (heap->queued) {
            look_again(process);
            is_done = read_round(process, heap->queue_end, &waiting);
            order_skip_gaps(heap);
        }
        if (is_done)
            return;
        if (!is_first && heap->next_number == first) /* Only damage leaves a gap as wide as the window. */
            heap->next_number = waiting;
    }
}

/* All that were lost, less the allocations. */
static uint64_t count_missed_frees(const struct process *process)
{
    return process->shared->lost.events - process->shared->lost.calls;
}

uint64_t drain(struct process *process)
{
    if (!process->shared)
        return 0;
    uint64_t most = 0, missed_frees = count_missed_frees(process);
    array_each(item, &process->slots) {
        struct slot *slot = *item;
        /* Loaded first, so that the start of each thread that it covers is in the other ring by now. */
        slot->samples_goal = atomic_load_explicit(&slot->shared->samples.head, memory_order_acquire);
        slot->hooks_goal = slot->hooks_end = hooks_head(slot);
        most = MAX(most, slot->hooks_goal - slot->hooks.reader.position + slot->samples_goal -
                             slot->samples.reader.position);
    }
    read_hooks(process);
    array_each(item, &process->slots) {
        struct slot *slot = *item;
        ingest_samples(slot, slot->samples_goal);
        perf_tend(slot);
        if (unlikely((slot->hooks.reader.damaged || slot->samples.reader.damaged) && !process->is_damaged)) {
            process->is_damaged = true;
            note_text(process, "%s overwrote the profiler's memory, so some of its events are missing",
                      process->name);
            heap_forget(process);
        }
    }
    locks_pair(process);
    /* A free that is missed during a drain may be of a block that the next one brings. */
    if (unlikely(count_missed_frees(process) != process->heap.missed_frees))
        heap_forget(process);
    process->heap.missed_frees = missed_frees;
    process->is_active |= most != 0;
    return most;
}
