#include "collector/analyses/heap/changes.h"

#include "collector/analyses/heap/weights.h"
#include "collector/system/workers.h"

#include <sys/param.h>

enum {
    QUEUE_CHANGES = 65 << 10, /* A full ring fits, so the main thread can go on to the next process. */
    WORTH_A_WORKER = 8192,
    PREFETCH_CHANGES = 12,
    FREED_AT_ONCE = 1 << 30, /* To add to a size. */
};

/* With a cell, an allocation. Otherwise a free or, with a size, the start of a thread's changes. */
struct change {
    union {
        uint64_t address;
        struct heap_thread *thread;
    };
    uint32_t size, cell;
};

struct queue {
    struct heap *heap;
    size_t count;
    struct change changes[QUEUE_CHANGES + PREFETCH_CHANGES];
};

static struct queue *filling, *handed[MOST_WORKERS];

static __attribute__((noinline)) void drop(struct heap_space *space, struct block block)
{
    struct weight weight = block_weight(block);
    live_change(space, block.cell, -weight.bytes, -weight.blocks);
}

ALWAYS_INLINE struct live *insert(struct heap_space *space, uint64_t address, struct block block,
                                  struct weight weight)
{
    /* An address is allocated twice when its free was made out of our sight. */
    struct block stale = blocks_put(&space->blocks, address, block);
    if (unlikely(stale.cell))
        drop(space, stale);
    return live_change(space, block.cell, weight.bytes, weight.blocks);
}

ALWAYS_INLINE void count_allocation(struct live *live, struct heap_thread *own, enum space index,
                                    uint64_t address, uint32_t cell, struct weight weight)
{
    live->allocated_bytes += weight.bytes;
    live->calls += weight.blocks;
    own->last_allocated[index] = address;
    own->last_cell[index] = cell;
}

ALWAYS_INLINE void count_free(struct live *live, struct heap_thread *own, bool is_temporary,
                              struct weight weight)
{
    own->last_was_temporary = is_temporary;
    live->temporary += is_temporary * weight.blocks;
}

/* The block has left the table. */
ALWAYS_INLINE void release(struct heap_space *space, struct heap_thread *own, enum space index,
                           uint64_t address, struct block block, struct weight weight, bool is_after_others)
{
    count_free(live_change(space, block.cell, -weight.bytes, -weight.blocks), own,
               (own->last_allocated[index] == address) & (own->last_cell[index] == block.cell) &
                   !is_after_others,
               weight);
}

void changes_apply(struct heap *heap, const struct heap_event *event)
{
    struct heap_space *space = &heap->spaces[event->space];
    struct thread *thread = event->thread;
    struct heap_thread *own = heap_thread(thread);
    uint64_t address = event->address;
    if (event->kind == EVENT_ALLOCATE) {
        uint64_t size = event->size & (BLOCK_MAX_SIZE - 1);
        struct block block = block_make(size, live_cell(thread, thread->label, event->space, event->stack));
        struct weight weight = block_weight(block);
        count_allocation(insert(space, address, block, weight), own, event->space, address, block.cell,
                         weight);
        if (observer)
            live_observe(thread, block.cell, false, address, size, weight.bytes);
    }
    if (event->kind == EVENT_FREE || event->is_freed) {
        struct block block = own->last_freed = blocks_take(&space->blocks, address);
        if (!block.cell) /* It is from before a fork or from before the recording. */
            return;
        struct weight weight = block_weight(block);
        release(space, own, event->space, address, block, weight, event->is_after_others);
        if (observer)
            live_observe(thread, block.cell, true, address, block_requested_size(block), weight.bytes);
    } else if (event->kind == EVENT_RESIZE_FAILED) {
        struct block block = own->last_freed;
        if (!block.cell || cells.items[block.cell].space != event->space)
            return;
        struct weight weight = block_weight(block);
        insert(space, address, block, weight)->temporary -= own->last_was_temporary * weight.blocks;
        own->last_freed.cell = 0;
        if (observer)
            observer(RINGPROF_EVENT_RESTORE, thread, cells.items[block.cell].node, address,
                     block_requested_size(block), weight.bytes);
    }
}

static void apply_queue(void *argument)
{
    const struct queue *queue = argument;
    struct heap_space *space = &queue->heap->spaces[SPACE_HEAP];
    struct heap_thread *own = queue->changes->thread;
    for (const struct change *change = queue->changes, *end = change + queue->count; change < end; change++) {
        blocks_prefetch(&space->blocks, change[PREFETCH_CHANGES].address);
        uint64_t address = change->address;
        if (change->cell) {
            struct block block = { change->size & ~FREED_AT_ONCE, change->cell };
            struct weight weight = weight_of_exact(block);
            bool is_freed = change->size & FREED_AT_ONCE;
            /* Such a block needs no table, unless it makes a peak. */
            if (is_freed && (int64_t)(space->live_bytes + block.size) <= space->slice_bytes &&
                blocks_surely_lack(&space->blocks, address)) {
                struct live *live = live_touch(space, block.cell);
                count_allocation(live, own, SPACE_HEAP, address, block.cell, weight);
                count_free(live, own, true, weight);
                own->last_freed = block;
                continue;
            }
            count_allocation(insert(space, address, block, weight), own, SPACE_HEAP, address, block.cell,
                             weight);
            if (!is_freed)
                continue;
        } else if (change->size) {
            own = change->thread;
            continue;
        }
        struct block block = own->last_freed = blocks_take(&space->blocks, address);
        if (likely(block.cell))
            release(space, own, SPACE_HEAP, address, block, weight_of_exact(block), false);
    }
}

static void await_workers(const struct heap *heap)
{
    for (int worker = 0; worker < MOST_WORKERS && handed[worker]; worker++)
        if (handed[worker]->heap == heap)
            worker_await(worker);
}

static void submit(void)
{
    await_workers(filling->heap);
    int worker = filling->count >= WORTH_A_WORKER ? workers_find_idle() : -1;
    if (worker < 0) {
        apply_queue(filling);
    } else {
        struct queue *spare = handed[worker] ?: xcalloc(1, sizeof *spare);
        worker_begin(worker, apply_queue, handed[worker] = filling);
        filling = spare;
    }
    filling->count = 0;
}

void changes_settle(struct heap *heap)
{
    await_workers(heap);
    if (filling->count && filling->heap == heap) {
        apply_queue(filling);
        filling->count = 0;
    }
    heap->has_changes = false;
}

static bool is_usual(const struct heap_event *event, enum event_kind kind)
{
    return event->kind == kind && event->space == SPACE_HEAP;
}

size_t changes_queue(struct process *process, const struct heap_event *events, size_t count)
{
    if (observer || recording.settings.sample_bytes)
        return 0;
    struct heap *heap = heap_unsettled(process);
    if (!filling)
        filling = xcalloc(1, sizeof *filling);
    count = MIN(count, QUEUE_CHANGES / 2);
    if (filling->count && (filling->heap != heap || filling->count + 2 * count > QUEUE_CHANGES))
        submit();
    filling->heap = heap;
    heap->has_changes = true;

    struct queue *queue = filling;
    struct change *change = queue->changes + queue->count;
    const struct heap_event *event = events, *end = events + count;
    for (; event < end; event++) {
        if (unlikely(event == events || event->thread != event[-1].thread)) {
            *change++ = (struct change){ .thread = heap_thread(event->thread), .size = 1 };
        }
        if (is_usual(event, EVENT_FREE)) {
            *change++ = (struct change){ .address = event->address };
        } else if (is_usual(event, EVENT_ALLOCATE) && event->size < FREED_AT_ONCE) {
            uint32_t cell = live_cell(event->thread, event->thread->label, SPACE_HEAP, event->stack);
            *change++ =
                (struct change){ { event->address }, event->size | event->is_freed * FREED_AT_ONCE, cell };
        } else {
            break;
        }
    }
    queue->count = change - queue->changes;
    if (!recording.is_behind)
        submit();
    return event - events;
}
