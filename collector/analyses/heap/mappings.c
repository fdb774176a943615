#include "collector/analyses/heap/mappings.h"

#include "collector/analyses/heap/pages.h"
#include "collector/store/records.h"

#include <search.h>
#include <sys/param.h>

enum state {
    STATE_USED = 1 << 0, /* Only this one is live. */
    STATE_RESERVED = 1 << 1,
    STATE_EMPTIED = 1 << 2,
    STATE_OFFERED = 1 << 3,
    STATE_CLOSED = 1 << 4,

    STATES_GIVEN_BACK = STATE_EMPTIED | STATE_OFFERED | STATE_CLOSED, /* Unless the kernel has its pages. */
    STATES_ALL = STATE_USED | STATE_RESERVED | STATES_GIVEN_BACK,
    ONLY_PRIVATE = 1 << 5, /* For a search. */
};

struct range {
    uint64_t start, end;
    enum state state;
    uint32_t cell; /* While it is used. */
    uint32_t node; /* The stack that mapped it. */
    bool is_shared;
};

typedef ARRAY(struct range) ranges;

/* What an mremap has taken away, until it has ended. */
struct move {
    struct thread *thread;
    uint64_t start;
    ranges parts;
    uint32_t temporary_cell; /* That has counted it as temporary. */
};

struct mappings {
    void *tree; /* For tsearch(). */
    ARRAY(struct move) moves;
    bool has_given_back;
    int64_t next_look_ns;
};

/* Those in the tree never overlap, so a search finds one that overlaps the key. */
static int compare_ranges(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return left->end <= right->start ? -1 : left->start >= right->end;
}

static struct mappings *mappings_of(struct heap *heap)
{
    if (!heap->mappings)
        heap->mappings = xcalloc(1, sizeof(struct mappings));
    return heap->mappings;
}

static struct range *find(struct heap *heap, uint64_t start, uint64_t end)
{
    struct range key = { .start = start, .end = end };
    struct range **found = start < end ? tfind(&key, &mappings_of(heap)->tree, compare_ranges) : NULL;
    return found ? *found : NULL;
}

/* Appends, in order, the parts between `start` and `end` that are in one of these states. */
static void list(struct heap *heap, uint64_t start, uint64_t end, unsigned states, ranges *parts)
{
    /* Whichever range the search finds, what lies on each side of it is still to do. */
    for (const struct range *range; (range = find(heap, start, end)); start = range->end) {
        list(heap, start, range->start, states, parts);
        if (range->state & states && !(range->is_shared && states & ONLY_PRIVATE))
            array_push(parts, (struct range){ MAX(range->start, start), MIN(range->end, end), range->state,
                                              range->cell, range->node, range->is_shared });
    }
}

static void count(struct heap *heap, struct range range, int sign)
{
    if (range.cell)
        live_change(&heap->spaces[SPACE_MAPPED], range.cell, sign * (int64_t)(range.end - range.start), sign);
}

static void insert(struct heap *heap, struct range range)
{
    if (range.start >= range.end)
        return;
    if (!tsearch(xmemdup(&range, sizeof range, sizeof range), &mappings_of(heap)->tree, compare_ranges))
        xmalloc_failed(sizeof range);
    count(heap, range, 1);
}

static struct range erase(struct heap *heap, struct range *range)
{
    struct range old = *range;
    tdelete(range, &mappings_of(heap)->tree, compare_ranges);
    free(range);
    count(heap, old, -1);
    return old;
}

static void observe(struct thread *thread, struct range range, bool is_unmapped)
{
    if (observer && range.cell)
        live_observe(thread, range.cell, is_unmapped, range.start, range.end - range.start,
                     range.end - range.start);
}

/* Takes out a part of one range. Returns whether nothing is left of that. */
static bool cut(struct heap *heap, struct thread *thread, struct range part)
{
    struct range before = erase(heap, find(heap, part.start, part.end)), after = before;
    before.end = part.start;
    after.start = part.end;
    insert(heap, before);
    insert(heap, after);
    observe(thread, part, true);
    return before.start >= before.end && after.start >= after.end;
}

/* Returns the cell for which that was a temporary mapping, or 0. The caller frees `parts`. */
static uint32_t take(struct heap *heap, struct thread *thread, uint64_t start, uint64_t end, ranges *parts)
{
    uint32_t temporary_cell = 0;
    list(heap, start, end, STATES_ALL, parts);
    array_each(part, parts)
        if (cut(heap, thread, *part) && part->cell && cells.items[part->cell].thread == thread &&
            heap_thread(thread)->last_allocated[SPACE_MAPPED] == part->start)
            cells.items[temporary_cell = part->cell].values[COLUMN_TEMPORARY]++;
    return temporary_cell;
}

static void unmap(struct heap *heap, struct thread *thread, uint64_t start, uint64_t end)
{
    ranges parts = { 0 };
    take(heap, thread, start, end, &parts);
    array_free(&parts);
}

static void put(struct heap *heap, struct thread *thread, struct range range)
{
    unmap(heap, thread, range.start, range.end);
    insert(heap, range);
    if (range.start < range.end)
        observe(thread, range, false);
}

static void count_call(struct thread *thread, uint32_t id, uint64_t start, uint64_t bytes)
{
    struct cell *cell = cell_touch(id);
    cell->values[COLUMN_BYTES] += (int64_t)bytes;
    cell->values[COLUMN_CALLS]++;
    heap_thread(thread)->last_allocated[SPACE_MAPPED] = start;
}

/* Joins the range at this address to the one before, if they are alike: pages come and go one by one. */
static void join(struct heap *heap, uint64_t address)
{
    struct range *left = find(heap, address - 1, address), *right = find(heap, address, address + 1);
    if (!left || !right || left == right || left->state != right->state || left->cell != right->cell ||
        left->node != right->node || left->is_shared != right->is_shared)
        return;
    struct range whole = erase(heap, left);
    whole.end = erase(heap, right).end;
    insert(heap, whole);
}

static struct range in_state(struct range range, enum state state, struct thread *thread)
{
    range.state = state;
    range.cell = state == STATE_USED ? live_cell(thread, thread->label, SPACE_MAPPED, range.node) : 0;
    return range;
}

/* Opening a reservation is an allocation. Touching what was given back is none: that was counted already. */
static void change(struct heap *heap, struct thread *thread, uint64_t start, uint64_t end, unsigned from,
                   enum state to)
{
    ranges parts = { 0 };
    list(heap, start, end, from, &parts);
    array_each(part, &parts) {
        cut(heap, thread, *part);
        put(heap, thread, *part = in_state(*part, to, thread));
        if (from == STATE_RESERVED)
            count_call(thread, part->cell, part->start, part->end - part->start);
        mappings_of(heap)->has_given_back |= to & STATES_GIVEN_BACK;
    }
    if (from != STATE_RESERVED)
        array_each(part, &parts) {
            join(heap, part->start);
            join(heap, part->end);
        }
    array_free(&parts);
}

/* Returns false if the kernel would not tell. */
static bool look(struct heap *heap, struct process *process)
{
    struct mappings *mappings = mappings_of(heap);
    ranges parts = { 0 };
    page_runs given = { 0 }, touched = { 0 };
    list(heap, 0, UINT64_MAX, STATES_GIVEN_BACK, &parts);
    array_each(part, &parts)
        array_push(&given, (struct page_run){ part->start, part->end, part->state == STATE_OFFERED });
    bool has_seen = !given.count || pages_find_touched(process->pid, &given, &touched);
    array_each(run, &touched)
        change(heap, process_rest(process), run->start, run->end, STATES_GIVEN_BACK, STATE_USED);
    mappings->has_given_back = given.count;
    array_free(&touched);
    array_free(&given);
    array_free(&parts);
    return has_seen;
}

void mappings_settle(struct process *process)
{
    enum { REST_PER_WORK = 50 };
    struct mappings *mappings = heap_of(process)->mappings;
    if (!mappings || !mappings->has_given_back || process->is_dead || process->is_ended)
        return;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (clock_ns(CLOCK_MONOTONIC) < mappings->next_look_ns)
        return;
    look(heap_of(process), process);
    mappings->next_look_ns =
        clock_ns(CLOCK_MONOTONIC) + REST_PER_WORK * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* The thread's move, which has no parts if there is none. The caller frees them. */
static struct move end_move(struct mappings *mappings, struct thread *thread)
{
    array_each(move, &mappings->moves)
        if (move->thread == thread) {
            struct move found = *move;
            *move = mappings->moves.items[--mappings->moves.count];
            return found;
        }
    return (struct move){ 0 };
}

static void undo_move(struct heap *heap, struct thread *thread, const struct move *move)
{
    array_each(part, &move->parts) /* The thread that mapped it may have been forgotten meanwhile. */
        put(heap, thread, in_state(*part, part->state, thread));
    if (move->temporary_cell)
        cell_touch(move->temporary_cell)->values[COLUMN_TEMPORARY]--;
}

/* Like a realloc, it is charged to the stack that called it. Each part keeps its state. */
static void finish_move(struct heap *heap, struct move *move, struct heap_event event)
{
    uint32_t cell = live_cell(event.thread, event.thread->label, SPACE_MAPPED, event.stack);
    uint64_t page = getpagesize(), used_bytes = 0, end = event.address + event.size;
    unmap(heap, event.thread, event.address, roundup(end, page));
    if (!move->parts.count) /* A file's, or from before the recording. */
        return;
    struct range *last = &move->parts.items[move->parts.count - 1];
    uint64_t grown_end = move->start + event.size;
    if (last->state & STATES_GIVEN_BACK)
        array_push(&move->parts, (struct range){ last->end, grown_end, STATE_USED, 0, 0, last->is_shared });
    else
        last->end = MAX(last->end, grown_end);
    array_each(part, &move->parts) {
        struct range moved = { part->start - move->start + event.address,
                               MIN(part->end - move->start + event.address, end),
                               part->state,
                               part->state == STATE_USED ? cell : 0,
                               event.stack,
                               part->is_shared };
        put(heap, event.thread, moved);
        used_bytes += moved.cell && moved.start < moved.end ? moved.end - moved.start : 0;
        mappings_of(heap)->has_given_back |= moved.state & STATES_GIVEN_BACK;
    }
    if (used_bytes)
        count_call(event.thread, cell, event.address, used_bytes);
}

static void apply_change(struct heap *heap, struct thread *thread, uint64_t address, uint64_t size)
{
    enum range_change kind = address & RANGE_CHANGE_MASK;
    uint64_t start = address - kind, end = start + size;
    struct move move = { .thread = thread, .start = start };
    if (kind == RANGE_MOVING)
        move.temporary_cell = take(heap, thread, start, end, &move.parts);
    else if (kind == RANGE_MOVED_OUT)
        list(heap, start, end, STATES_ALL, &move.parts);
    if (move.parts.count)
        array_push(&mappings_of(heap)->moves, move);

    unsigned mapped = STATE_USED | STATES_GIVEN_BACK;
    struct range *shared = kind == RANGE_SHARED ? find(heap, start, end) : NULL;
    if (kind == RANGE_OPENED)
        change(heap, thread, start, end, STATE_RESERVED, STATE_USED);
    if (kind == RANGE_OPENED)
        change(heap, thread, start, end, STATE_CLOSED, STATE_USED);
    else if (kind == RANGE_CLOSED)
        change(heap, thread, start, end, STATE_USED, STATE_CLOSED);
    else if (kind == RANGE_EMPTIED || kind == RANGE_MOVED_OUT || kind == RANGE_REMOVED)
        change(heap, thread, start, end,
               (mapped ^ STATE_EMPTIED) | (kind == RANGE_EMPTIED ? ONLY_PRIVATE : 0), STATE_EMPTIED);
    else if (kind == RANGE_OFFERED)
        change(heap, thread, start, end, mapped ^ STATE_OFFERED, STATE_OFFERED);
    else if (shared)
        shared->is_shared = true;
    else if (kind == RANGE_LAST_LOOK && !look(heap, thread->process))
        note_text(thread->process,
                  "%s gave mapped memory back, and /proc does not say how much of it was used again: "
                  "none of it counts as live",
                  thread->process->name);
}

void mappings_apply(struct heap *heap, struct heap_event event)
{
    struct thread *thread = event.thread;
    struct move move = end_move(mappings_of(heap), thread);
    event.size &= BLOCK_MAX_SIZE - 1;
    uint64_t start = event.address, end = start + event.size;
    if (event.kind == EVENT_COMMIT) {
        apply_change(heap, thread, event.address, event.size);
    } else if (event.kind == EVENT_RESERVE) {
        put(heap, thread, (struct range){ start, end, STATE_RESERVED, 0, event.stack, false });
    } else if (event.kind == EVENT_ALLOCATE && start < end) {
        uint32_t cell = live_cell(thread, thread->label, SPACE_MAPPED, event.stack);
        put(heap, thread, (struct range){ start, end, STATE_USED, cell, event.stack, false });
        count_call(thread, cell, start, event.size);
    } else if (event.kind == EVENT_REMAP) {
        finish_move(heap, &move, event);
    } else if (event.kind == EVENT_RESIZE_FAILED) {
        undo_move(heap, thread, &move);
    } else {
        unmap(heap, thread, start, end);
    }
    array_free(&move.parts);
}

void mappings_list(struct process *process, placed_blocks *found)
{
    ranges parts = { 0 };
    if (heap_of(process)->mappings)
        list(heap_of(process), 0, UINT64_MAX, STATE_USED | STATES_GIVEN_BACK, &parts);
    array_each(part, &parts)
        array_push(found, (struct placed_block){
                              part->start,
                              { part->end - part->start,
                                part->cell ?: in_state(*part, STATE_USED, process_rest(process)).cell } });
    array_free(&parts);
}

void mappings_free(struct heap *heap)
{
    struct mappings *mappings = heap->mappings;
    if (!mappings)
        return;
    tdestroy(mappings->tree, free);
    array_each(move, &mappings->moves)
        array_free(&move->parts);
    array_free(&mappings->moves);
    free(mappings);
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
    const struct mappings *mappings = heap->mappings;
    if (!mappings)
        return;
    twalk(mappings->tree, keep_range);
    array_each(move, &mappings->moves) {
        cell_keep(move->temporary_cell);
        array_each(part, &move->parts)
            stack_keep(part->node);
    }
}
