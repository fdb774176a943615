#include "collector/analyses/leaks/scan.h"

#include "collector/analyses/heap/pages.h"
#include "collector/analyses/leaks/roots.h"
#include "collector/system/proc.h"

#include <errno.h>
#include <sys/param.h>

enum {
    WINDOW_BYTES = 256 << 10,
    LONGEST_GAP = 8192,   /* Between blocks that are read together. */
    LEAST_SPARSE = 65536, /* Of a longer range, only the pages that have memory are read. */
    WORD = sizeof(uint64_t),
};

#define LONGEST_RANGE (UINT64_C(1) << 44) /* To find its pages takes some seconds. */

struct scan {
    struct graph *graph;
    int memory_fd, pagemap;
    uint32_t from; /* The block that is being read, or 0 for a root. */
    enum span_kind kind;
    const struct reused *reused;
    bool is_too_large;
    uint64_t start, end; /* Of the range that is being read. */
    uint64_t window_start, window_end;
    uint64_t window[WINDOW_BYTES / WORD];
};

/* What cannot be read has no pointers. */
static void fill_window(struct scan *scan, uint64_t start, uint64_t end)
{
    const struct graph_block *next = &scan->graph->blocks.items[scan->from + 1];
    for (; scan->from && end < start + WINDOW_BYTES && next->start - end < LONGEST_GAP &&
           next->end - next->start < LEAST_SPARSE;
         next++)
        end = next->end;
    size_t wanted = MIN(end - start, WINDOW_BYTES), page = getpagesize();
    ssize_t got = pread(scan->memory_fd, scan->window, wanted, (off_t)start);
    if (got < WORD)
        memset(scan->window, 0, got = (ssize_t)(page - start % page));
    scan->window_start = start;
    scan->window_end = start + got / WORD * WORD;
    recording_show_progress();
}

static bool is_stale(const struct scan *scan, uint64_t address, uint64_t word,
                     const struct graph_block *block)
{
    if (scan->kind == SPAN_PLAIN)
        return false;
    return (word % (2 * WORD) == 0 && word > block->start && word + WORD >= block->end) ||
           (scan->kind == SPAN_INHERITED && reused_has(scan->reused, address));
}

static void take_word(struct scan *scan, uint64_t address, uint64_t word)
{
    struct graph *graph = scan->graph;
    uint32_t id = graph_find(graph, word);
    if (!id || id == scan->from || graph->blocks.items[id].holder)
        return;
    if (scan->from)
        array_push(&graph->edges, id);
    else if (!is_stale(scan, address, word, &graph->blocks.items[id]))
        graph_add_root(graph, id);
}

static void read_words(struct scan *scan, uint64_t start, uint64_t end)
{
    for (start = roundup(start, WORD), end = end / WORD * WORD; start < end;) {
        if (start < scan->window_start || start >= scan->window_end)
            fill_window(scan, start, end);
        const uint64_t *word = &scan->window[(start - scan->window_start) / WORD];
        for (uint64_t stop = MIN(end, scan->window_end); start < stop; start += WORD)
            take_word(scan, start, *word++);
    }
}

static void read_pages(void *context, uint64_t start, uint64_t end, uint64_t bits)
{
    (void)bits;
    struct scan *scan = context;
    read_words(scan, MAX(start, scan->start), MIN(end, scan->end));
}

static void read_range(struct scan *scan, uint64_t start, uint64_t end)
{
    scan->start = start;
    scan->end = end;
    if (start < end && end - start > LONGEST_RANGE)
        scan->is_too_large = true;
    else if (start < end && end - start >= LEAST_SPARSE && scan->pagemap >= 0)
        pages_visit(scan->pagemap, start, end, PAGE_PRESENT | PAGE_SWAPPED, read_pages, scan);
    else
        read_words(scan, start, end);
}

/* A block counts only if it is reached, wherever it lies. */
static void read_between_blocks(struct scan *scan, uint64_t start, uint64_t end)
{
    for (const struct graph_block *block = &scan->graph->blocks.items[graph_next(scan->graph, start)];
         start < end; block++) {
        uint64_t stop = MIN(block->start, end);
        if (start + WORD <= stop && stop - start < LEAST_SPARSE &&
            (start < scan->window_start || stop > scan->window_end))
            fill_window(scan, start / WORD * WORD, MIN(end, stop + LONGEST_GAP));
        read_range(scan, start, stop);
        start = block->end;
    }
}

static void read_roots(struct scan *scan, const struct roots *roots)
{
    array_each(word, &roots->words)
        take_word(scan, 0, *word);
    array_each(span, &roots->spans) {
        uint64_t start = span->start;
        scan->kind = span->kind;
        array_each(hole, &roots->excluded)
            if (hole->end > start && hole->start < span->end) {
                read_between_blocks(scan, start, hole->start);
                start = hole->end;
            }
        read_between_blocks(scan, start, span->end);
    }
}

/* How far an allocator rounds a size up is not known, so with `uses_slack` this takes the most that any does.
 */
static void read_blocks(struct scan *scan, bool uses_slack)
{
    struct graph *graph = scan->graph;
    for (scan->from = 1; scan->from < graph->blocks.count; scan->from++) {
        struct graph_block *block = &graph->blocks.items[scan->from];
        block->first_edge = graph->edges.count;
        uint64_t slack = uses_slack ? MAX((block->end - block->start) / 4, 3 * WORD) : 0;
        if (block->cell)
            read_range(scan, block->start, MIN(block->end + slack, block[1].start));
    }
}

bool scan_process(struct graph *graph, struct process *process, pid_t tid, const struct reused *reused)
{
    errno = ESRCH;
    FILE *memory = proc_is_ours() ? proc_open(process->pid, tid, "mem") : NULL;
    if (!memory)
        return false;
    FILE *pagemap = proc_open(process->pid, tid, "pagemap");
    struct scan *scan = xcalloc(1, sizeof *scan);
    scan->graph = graph;
    scan->reused = reused;
    scan->memory_fd = fileno(memory);
    scan->pagemap = pagemap ? fileno(pagemap) : -1;
    struct roots roots;
    bool ok = roots_find(&roots, process, tid, scan->memory_fd);
    if (ok) {
        read_roots(scan, &roots);
        read_blocks(scan, process->shared->scan.uses_slack);
    }
    /* It may have been killed meanwhile. */
    int failure = scan->is_too_large ? EFBIG : ESRCH;
    ok = ok && !scan->is_too_large &&
         pread(scan->memory_fd, scan->window, WORD, (off_t)process->shared->scan.roots) == WORD;
    roots_free(&roots);
    free(scan);
    if (pagemap)
        fclose(pagemap);
    fclose(memory);
    errno = failure;
    return ok;
}
