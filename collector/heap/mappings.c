#include "collector/heap/mappings.h"

#include "collector/heap/ledger.h"
#include "collector/monitors/monitors.h"

#include <search.h>

struct range {
    uint64_t start, end;
    uint32_t cell; /* 0: only reserved. */
    uint32_t node; /* The stack that reserved it. */
};

/* Those in the tree never overlap, so a search finds one that overlaps the key. */
static int compare_ranges(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return left->end <= right->start ? -1 : left->start >= right->end;
}

static void put(struct heap *heap, struct range range)
{
    if (!tsearch(xmemdup(&range, sizeof range, sizeof range), &heap->mappings, compare_ranges))
        xmalloc_failed(sizeof range);
}

static struct range *find(struct heap *heap, uint64_t start, uint64_t end)
{
    struct range **found =
        start < end ? tfind(&(struct range){ start, end, 0, 0 }, &heap->mappings, compare_ranges) : NULL;
    return found ? *found : NULL;
}

/* Takes the part from `start` to `end` out of a range, and returns it. `*is_whole` says whether nothing is
 * left. */
static struct range cut(struct heap *heap, struct range *range, uint64_t start, uint64_t end, bool *is_whole)
{
    struct range old = *range, part = old;
    tdelete(range, &heap->mappings, compare_ranges);
    free(range);
    int pieces = 0;
    if (old.start < start && ++pieces)
        put(heap, (struct range){ old.start, part.start = start, old.cell, old.node });
    if (old.end > end && ++pieces)
        put(heap, (struct range){ part.end = end, old.end, old.cell, old.node });
    if (old.cell)
        ledger_change(&heap->spaces[SPACE_MAPPED], old.cell, -(int64_t)(part.end - part.start), pieces - 1);
    *is_whole = !pieces;
    return part;
}

static void tell_monitors(const struct thread *thread, struct range range, bool is_unmapped)
{
    if (monitors_are_fed)
        monitors_feed_block(thread, range.cell, is_unmapped, range.start, range.end - range.start,
                            range.end - range.start);
}

static void unmap(struct heap *heap, struct thread *thread, uint64_t start, uint64_t end)
{
    thread->last_freed = (struct block){ 0 };
    thread->last_was_temporary = false;
    for (struct range *range; (range = find(heap, start, end));) {
        bool is_whole;
        struct range part = cut(heap, range, start, end, &is_whole);
        if (!part.cell)
            continue;
        tell_monitors(thread, part, true);
        thread->last_freed = (struct block){ thread->last_freed.size + part.end - part.start, part.cell };
        if (is_whole && cells.items[part.cell].thread == thread &&
            thread->last_allocated[SPACE_MAPPED] == part.start) {
            thread->last_was_temporary = true;
            cells.items[part.cell].values[COLUMN_TEMPORARY]++;
        }
    }
}

static void map(struct heap *heap, struct thread *thread, struct range range)
{
    unmap(heap, thread, range.start, range.end);
    if (range.start >= range.end)
        return;
    put(heap, range);
    if (range.cell) {
        ledger_allocate(&heap->spaces[SPACE_MAPPED], range.cell, (int64_t)(range.end - range.start), 1);
        thread->last_allocated[SPACE_MAPPED] = range.start;
        tell_monitors(thread, range, false);
    }
}

static void commit(struct heap *heap, struct thread *thread, uint64_t start, uint64_t end)
{
    /* Whichever range the search finds, what lies on each side of it is still to do. */
    for (struct range *range; (range = find(heap, start, end));) {
        struct range found = *range;
        bool is_whole;
        if (!found.cell) {
            struct range part = cut(heap, range, start, end, &is_whole);
            part.cell = cell_find(thread, thread->timer, SPACE_MAPPED, part.node);
            map(heap, thread, part);
        }
        commit(heap, thread, start, found.start);
        start = found.end;
    }
}

void mappings_apply(struct heap *heap, struct heap_event event)
{
    struct thread *thread = event.thread;
    struct block freed = thread->last_freed;
    bool had_mapping = freed.cell && cells.items[freed.cell].space == SPACE_MAPPED;
    struct range range = { event.address, event.address + event.size, event.cell, 0 };
    if (event.kind == EVENT_COMMIT) {
        commit(heap, thread, range.start, range.end);
    } else if (event.kind == EVENT_RESERVE) {
        map(heap, thread, (struct range){ range.start, range.end, 0, cells.items[event.cell].node });
    } else if (event.kind == EVENT_ALLOCATE || (event.kind == EVENT_REMAP && had_mapping)) {
        map(heap, thread, range);
    } else if (event.kind !=
               EVENT_RESIZE_FAILED) { /* A file's mapping may have been moved onto this range. */
        unmap(heap, thread, range.start, range.end);
    } else if (had_mapping && range.start + freed.size > range.start &&
               !find(heap, range.start, range.start + freed.size)) {
        range = (struct range){ range.start, range.start + freed.size, freed.cell, 0 };
        put(heap, range);
        tell_monitors(thread, range, false);
        ledger_change(&heap->spaces[SPACE_MAPPED], freed.cell, (int64_t)freed.size, 1)
            ->values[COLUMN_TEMPORARY] -= thread->last_was_temporary;
    }
}

void mappings_free(struct heap *heap)
{
    tdestroy(heap->mappings, free);
    heap->mappings = NULL;
}

static void keep_range(const void *item, VISIT visit, int depth)
{
    (void)visit;
    (void)depth;
    stack_keep((*(const struct range *const *)item)->node);
}

void mappings_keep(const struct heap *heap)
{
    twalk(heap->mappings, keep_range);
}
