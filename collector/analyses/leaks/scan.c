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

struct scan {
    struct graph *graph;
    int memory_fd, pagemap;
    uint32_t from; /* The block that is being read, or 0 for a root. */
    bool has_headers;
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
    atomic_fetch_add_explicit(&recording.arena->rounds, 1, memory_order_relaxed); /* Others wait meanwhile. */
}

static void take_word(struct scan *scan, uint64_t word)
{
    struct graph *graph = scan->graph;
    uint32_t id = graph_find(graph, word);
    if (!id || id == scan->from)
        return;
    const struct graph_block *block = &graph->blocks.items[id];
    if (!scan->from &&
        !(scan->has_headers && word % (2 * WORD) == 0 && word > block->start && word + WORD >= block->end))
        graph_add_root(graph, id);
    else if (scan->from && !block->holder)
        array_push(&graph->edges, id);
}

static void read_words(struct scan *scan, uint64_t start, uint64_t end)
{
    for (start = roundup(start, WORD), end = end / WORD * WORD; start < end;) {
        if (start < scan->window_start || start >= scan->window_end)
            fill_window(scan, start, end);
        const uint64_t *word = &scan->window[(start - scan->window_start) / WORD];
        for (uint64_t stop = MIN(end, scan->window_end); start < stop; start += WORD)
            take_word(scan, *word++);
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
    if (start < end && end - start >= LEAST_SPARSE && scan->pagemap >= 0)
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
        take_word(scan, *word);
    array_each(span, &roots->spans) {
        uint64_t start = span->start;
        scan->has_headers = span->has_headers;
        array_each(hole, &roots->excluded)
            if (hole->end > start && hole->start < span->end) {
                read_between_blocks(scan, start, hole->start);
                start = hole->end;
            }
        read_between_blocks(scan, start, span->end);
    }
}

static void read_blocks(struct scan *scan)
{
    struct graph *graph = scan->graph;
    for (scan->from = 1; scan->from < graph->blocks.count; scan->from++) {
        struct graph_block *block = &graph->blocks.items[scan->from];
        block->first_edge = graph->edges.count;
        if (block->cell)
            read_range(scan, block->start, block->end);
    }
}

bool scan_process(struct graph *graph, struct process *process, pid_t tid)
{
    errno = ESRCH;
    FILE *memory = proc_is_ours() ? proc_open(process->pid, tid, "mem") : NULL;
    if (!memory)
        return false;
    FILE *pagemap = proc_open(process->pid, tid, "pagemap");
    struct scan *scan = xcalloc(1, sizeof *scan);
    scan->graph = graph;
    scan->memory_fd = fileno(memory);
    scan->pagemap = pagemap ? fileno(pagemap) : -1;
    struct roots roots;
    bool ok = roots_find(&roots, process, tid, scan->memory_fd);
    if (ok) {
        read_roots(scan, &roots);
        read_blocks(scan);
    }
    /* It may have been killed meanwhile. */
    ok = ok && pread(scan->memory_fd, scan->window, WORD, (off_t)process->shared->scan.roots) == WORD;
    roots_free(&roots);
    free(scan);
    if (pagemap)
        fclose(pagemap);
    fclose(memory);
    errno = ESRCH;
    return ok;
}
