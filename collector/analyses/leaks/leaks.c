/* leaks.c: answers a process that asks to be scanned at its exit, and writes what it has lost. */
#include "collector/analyses/heap/live.h"
#include "collector/analyses/leaks/roots.h"
#include "collector/analyses/leaks/scan.h"
#include "collector/store/modules.h"
#include "collector/store/records.h"
#include "collector/system/proc.h"

#include <errno.h>

struct leak {
    uint32_t cell, holder; /* Cells. */
    uint64_t bytes, blocks;
};

struct leaks {
    bool has_asked; /* Before this poll, which has therefore brought all its events. */
    bool is_answered, was_paused, was_scanned;
    struct reused reused;
    ARRAY(struct leak) found; /* Until they are written. */
};

extern const struct stage leaks_analysis;
STAGE_STATE(leaks_analysis, process, struct leaks, leaks_of)

static bool is_from_hider(uint32_t cell)
{
    uint32_t node = cells.items[cell].node,
             module = stacks.locations.items[stacks.nodes.items[node].location].module;
    return node && module && roots_hides_pointers(module_get(module)->identity.path);
}

static void add_hidden_roots(struct graph *graph)
{
    enum { UNASKED, SHOWS, HIDES };
    uint8_t *answers = xcalloc(cells.count, sizeof *answers);
    for (uint32_t id = 1; id + 1 < graph->blocks.count; id++) {
        uint32_t cell = graph->blocks.items[id].cell;
        answers[cell] = answers[cell] ?: is_from_hider(cell) ? HIDES : SHOWS;
        if (answers[cell] == HIDES)
            graph_add_root(graph, id);
    }
    free(answers);
}

static void add_up(struct leaks *leaks, const struct graph *graph)
{
    struct idmap places = { 0 };
    array_each(block, &graph->blocks) {
        if (block->holder == HOLDER_ROOT)
            continue;
        const struct graph_block *holder = &graph->blocks.items[block->holder];
        struct leak like = { block->cell, holder == block ? 0 : holder->cell, 0, 0 };
        uint32_t *place = idmap_at(&places, like.cell, like.holder);
        if (!*place || !leaks->found.count) {
            array_push(&leaks->found, like);
            *place = leaks->found.count;
        }
        leaks->found.items[*place - 1].bytes += block->end - block->start;
        leaks->found.items[*place - 1].blocks++;
    }
    idmap_free(&places);
}

static void release(struct process *process)
{
    process->shared->scan.state = SCAN_DONE;
    futex_wake(&process->shared->scan.state);
}

static void answer(struct process *process, struct leaks *leaks)
{
    const struct heap *heap = heap_of(process);
    /* A block that is not known may hold the only pointer to one that is. */
    if (leaks->was_paused || heap->has_forgotten || process->shared->lost.events) {
        release(process);
        return;
    }
    pid_t tid = (pid_t)(process->shared->scan.tid & INT_MAX);
    struct graph graph;
    graph_build(&graph, &heap->spaces[SPACE_HEAP].blocks);
    leaks->was_scanned =
        !graph.extent ||
        scan_process(&graph, process,
                     process->is_foreign ? proc_translate_thread(process->pid, tid) ?: process->pid : tid,
                     &leaks->reused);
    if (!leaks->was_scanned)
        note_text(process, "%s could not be scanned for leaks: %s", process->name,
                  errno == EACCES || errno == EPERM ? "the kernel refuses to let its memory be read"
                  : errno == EFBIG                  ? "it has a mapping of over 16 TiB"
                                                    : "its memory could not be found in /proc");
    release(process);
    if (leaks->was_scanned) {
        add_hidden_roots(&graph);
        graph_settle(&graph);
        add_up(leaks, &graph);
    }
    graph_free(&graph);
}

static void on_heap(struct process *process, const struct heap_event *events, size_t count)
{
    if (!(recording.settings.modes & MODE_LEAKS) || !process->shared || !process->shared->is_fork)
        return;
    for (const struct heap_event *event = events; event < events + count; event++)
        if (event->kind == EVENT_ALLOCATE && event->space == SPACE_HEAP)
            reused_add(&leaks_of(process)->reused, event->address, event->size);
}

static void on_modes(struct process *process)
{
    if (recording.settings.modes & MODE_LEAKS && process->shared && !process->is_attached)
        leaks_of(process)->was_paused |= !(process->modes & MODE_ALLOCATIONS);
}

#define each_open_process(process)                                                             \
    for (struct process **item_ = processes.items, *(process);                                 \
         recording.settings.modes & MODE_LEAKS && item_ < processes.items + processes.count && \
         ((process) = *item_);                                                                 \
         item_++)                                                                              \
        if ((process)->shared && leaks_of_if_any(process) && !leaks_of(process)->is_answered)

static void begin_poll(void)
{
    each_open_process(process)
        leaks_of(process)->has_asked = process->shared->scan.state == SCAN_ASKED;
}

static void end_poll(void)
{
    each_open_process(process) {
        struct leaks *leaks = leaks_of(process);
        if ((leaks->is_answered = leaks->has_asked))
            answer(process, leaks);
        else if (process->shared->scan.state == SCAN_ASKED)
            arena_wake_collector(recording.arena);
    }
}

static void end_slice(struct process *process, const struct slice *unused)
{
    (void)unused;
    struct leaks *leaks = leaks_of_if_any(process);
    if (!leaks || !leaks->was_scanned)
        return;
    array_each(leak, &leaks->found) {
        const struct cell *cell = &cells.items[leak->cell];
        struct record_leak record = { 0,           cell->label, cell->node, cells.items[leak->holder].node,
                                      leak->bytes, leak->blocks };
        record_add(
            (struct pending){ { RECORD_LEAK, .leak = record }, .thread = cell->thread, .modes = MODE_LEAKS });
    }
    note_count(process, NOTE_SCANNED, 1);
    array_free(&leaks->found);
    leaks->was_scanned = false;
}

static void keep(struct process *process)
{
    if (leaks_of_if_any(process))
        array_each(leak, &leaks_of(process)->found) {
            cell_keep(leak->cell);
            cell_keep(leak->holder);
        }
}

static void free_process(struct process *process)
{
    if (!leaks_of_if_any(process))
        return;
    array_free(&leaks_of(process)->found);
    reused_free(&leaks_of(process)->reused);
}

const struct stage leaks_analysis = {
    .begin_poll = begin_poll,
    .end_poll = end_poll,
    .on_modes = on_modes,
    .on_heap = on_heap,
    .end_slice = end_slice,
    .keep = keep,
    .free_process = free_process,
};
