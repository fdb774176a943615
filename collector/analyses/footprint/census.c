#include "collector/analyses/footprint/census.h"

#include "collector/analyses/heap/mappings.h"
#include "collector/analyses/heap/pages.h"
#include "collector/analyses/heap/weights.h"
#include "collector/system/proc.h"
#include "common/base/sort.h"

#include <inttypes.h>
#include <sys/param.h>

enum { REGION_BYTES = 1 << REGION_BITS, LARGEST_GUARD = 64 << 10, OURS = MARKER_COUNT };
enum { LEAST_VAST = 1 << 30, SPARSENESS = 16 }; /* A vast mapping is larger by both than the whole process. */

/* Resident pages, all in one mapping. */
struct run {
    uint64_t start, end;
    uint64_t before; /* The bytes of all earlier runs. */
    uint8_t owner;   /* The marker for what no stack is charged with, or OURS. */
    bool is_exclusive, is_of_file;
};

struct counter {
    struct census *census;
    pid_t pid;
    FILE *smaps; /* NULL until it is needed. */
    ARRAY(struct run) runs;
    address_list regions;
    const struct proc_mapping *mapping; /* That is being read, */
    uint8_t owner;                      /* and whose its anonymous pages are. */
    int64_t rows[MARKER_COUNT + 1];
    int64_t *changes; /* By cell: from its live bytes, if it is the heap's, to its resident ones. */
};

static bool read_size_through(pid_t pid, pid_t tid, struct resident_size *size)
{
    char text[128];
    int64_t pages = 0, shared = 0;
    if (!proc_read(text, sizeof text, "%d/task/%d/statm", pid, tid) ||
        sscanf(text, "%*s %" SCNd64 " %" SCNd64, &pages, &shared) != 2 || !pages)
        return false;
    *size = (struct resident_size){ pages * getpagesize(), (pages - shared) * getpagesize(), tid };
    return true;
}

bool resident_size_read(const struct process *process, struct resident_size *size)
{
    if (read_size_through(process->pid, size->tid ?: process->pid, size))
        return true;
    static pid_list tids;
    proc_list(&tids, process->pid);
    array_each(tid, &tids)
        if (process->pid && read_size_through(process->pid, *tid, size))
            return true;
    return false;
}

static void add_run(void *context, uint64_t start, uint64_t end, uint64_t bits)
{
    struct counter *counter = context;
    const struct proc_mapping *mapping = counter->mapping;
    bool is_of_file = bits & PAGE_OF_FILE;
    if (!(bits & PAGE_PRESENT))
        return;
    if (is_of_file && counter->owner != OURS)
        array_push(&counter->census->files,
                   (struct file_run){ start - mapping->start + mapping->offset,
                                      end - mapping->start + mapping->offset,
                                      mapping->inode ^ (uint64_t)mapping->device << 32 });
    array_push(&counter->runs,
               (struct run){ start, end, 0,
                             is_of_file && counter->owner != OURS ? MARKER_FILES : counter->owner,
                             bits & PAGE_EXCLUSIVE, is_of_file });
}

/* glibc puts a guard below each thread's stack, and so do we. An allocator's own pages are in mappings that
 * have had blocks. A module's zeroed data follows the rest of it. */
static uint8_t find_owner(const struct proc_mapping *mapping, const struct proc_mapping *before,
                          uint8_t owner_before, bool has_had_blocks)
{
    bool follows = before->end == mapping->start;
    if (mapping->path)
        return proc_maps_library(mapping) || strstr(mapping->path, "/libunwind") ? OURS
               : mapping->is_shared                                              ? MARKER_FILES
                                                                                 : MARKER_GLOBALS;
    if (strcmp(mapping->name, "[heap]") == 0)
        return MARKER_FREE;
    if (follows && before->inode && before->is_writable && !before->is_shared)
        return owner_before;
    if (strcmp(mapping->name, "[stack]") == 0 ||
        (follows && !before->is_readable && before->end - before->start <= LARGEST_GUARD && !has_had_blocks))
        return MARKER_STACKS;
    return has_had_blocks ? MARKER_FREE : MARKER_UNSEEN;
}

static void count_ring_pages(void *census, uint64_t start, uint64_t end, uint64_t bits)
{
    (void)bits;
    ((struct census *)census)->ring_bytes += (int64_t)(end - start);
}

/* To search a mapping takes as long as it is large, however few pages it has. Those of a vast one are only
 * counted, and are taken to lie at its start. */
static void count_vast(struct counter *counter, const struct proc_mapping *mapping)
{
    if (!counter->smaps)
        counter->smaps = proc_open(counter->pid, counter->census->size.tid, "smaps");
    struct proc_amount resident = { 0 };
    while (proc_next_amount(counter->smaps, "Rss:", &resident) && resident.start < mapping->start)
        continue;
    if (resident.bytes && resident.start == mapping->start)
        add_run(counter, resident.start, resident.start + resident.bytes,
                PAGE_PRESENT | (mapping->path ? PAGE_OF_FILE : PAGE_EXCLUSIVE));
}

static void find_runs(struct counter *counter, FILE *maps, int pagemap)
{
    static struct proc_mapping pair[2];
    pair[1].end = 0;
    size_t region = 0;
    for (int turn = 0; proc_next_mapping(maps, &pair[turn]); turn = !turn) {
        const struct proc_mapping *mapping = counter->mapping = &pair[turn];
        /* A region that begins in a neighbour may have had its blocks there. */
        while (region < counter->regions.count &&
               counter->regions.items[region] + REGION_BYTES <= mapping->start)
            region++;
        size_t inner = region + (region < counter->regions.count &&
                                 counter->regions.items[region] < mapping->start && !pair[!turn].is_readable);
        bool has_had_blocks = inner < counter->regions.count &&
                              counter->regions.items[inner] < mapping->end &&
                              (counter->regions.items[inner] + REGION_BYTES <= mapping->end);
        counter->owner = find_owner(mapping, &pair[!turn], counter->owner, has_had_blocks);
        if (proc_maps_arena(mapping))
            pages_visit(pagemap, mapping->start, mapping->end, PAGE_PRESENT, count_ring_pages,
                        counter->census);
        else if (mapping->end - mapping->start >
                 LEAST_VAST + SPARSENESS * (uint64_t)counter->census->size.bytes)
            count_vast(counter, mapping);
        else if (mapping->is_readable ||
                 mapping->end - mapping->start <= (uint64_t)counter->census->size.bytes)
            pages_visit(pagemap, mapping->start, mapping->end, PAGE_PRESENT | PAGE_OF_FILE | PAGE_EXCLUSIVE,
                        add_run, counter);
    }
}

/* An anonymous page that is not exclusive is the parent's too, or a child's, or else it is the kernel's page
 * of zeros, which is not resident. */
static void settle_runs(struct counter *counter, bool is_mere_fork)
{
    int64_t all = 0, exclusive = 0, anonymous = counter->census->size.anonymous;
    array_each(run, &counter->runs) {
        all += run->is_of_file ? 0 : (int64_t)(run->end - run->start);
        exclusive += run->is_of_file || !run->is_exclusive ? 0 : (int64_t)(run->end - run->start);
    }
    struct census *census = counter->census;
    bool has_zeros = all > anonymous + anonymous / 16;
    census->forked_bytes = exclusive ? MAX(MIN(all, anonymous) - exclusive, 0) : 0;
    array_each(run, &counter->runs)
        if (census->forked_bytes && !has_zeros && !run->is_of_file && !run->is_exclusive)
            array_push(&census->forked, (struct file_run){ run->start, run->end, 0 });
    if (exclusive && (is_mere_fork || has_zeros)) {
        array_filter(run, &counter->runs, run->is_of_file || run->is_exclusive);
        counter->rows[is_mere_fork ? MARKER_INHERITED : MARKER_UNMEASURED] = census->forked_bytes;
    }
    uint64_t before = 0;
    array_each(run, &counter->runs) {
        run->before = before;
        before += run->end - run->start;
        counter->rows[run->owner] += (int64_t)(run->end - run->start);
    }
    array_push(&counter->runs, (struct run){ UINT64_MAX, UINT64_MAX, before, OURS, false, false });
}

/* The first that ends after the address. */
static const struct run *run_at(const struct counter *counter, uint64_t address)
{
    const struct run *runs = counter->runs.items;
    return runs + count_up_to(&runs->end, counter->runs.count - 1, sizeof *runs, address);
}

static uint64_t absent_between(const struct counter *counter, const struct run *first, uint64_t start,
                               uint64_t end)
{
    if (first->start <= start && end <= first->end)
        return 0;
    const struct run *last = run_at(counter, end);
    return end - start -
           (last->before + (end - MIN(last->start, end)) - first->before -
            (start - MIN(first->start, start)));
}

/* Only where pages are absent are the blocks looked at. A block that covers those may start in an earlier
 * region. */
static void count_blocks(struct counter *counter, const struct blocks *blocks)
{
    placed_blocks list = { 0 };
    bool is_in_doubt = true;
    for (size_t i = counter->regions.count; i--;) {
        uint64_t start = counter->regions.items[i];
        const struct run *run = run_at(counter, start);
        bool has_holes = absent_between(counter, run, start, start + REGION_BYTES);
        if (!is_in_doubt && !absent_between(counter, run, start, counter->regions.items[i + 1]))
            continue;
        blocks_in_region(blocks, start, &list);
        array_each(item, &list) {
            uint64_t size = block_requested_size(item->block);
            while (run->end <= item->start && run->end != UINT64_MAX)
                run++;
            uint64_t absent = absent_between(counter, run, item->start, item->start + size);
            if (absent)
                counter->changes[item->block.cell] -=
                    (int64_t)((__int128)block_weight(item->block).bytes * absent / size);
        }
        is_in_doubt = has_holes || !list.count;
    }
    array_free(&list);
}

static void count_mappings(struct counter *counter, const placed_blocks *own)
{
    array_each(range, own) {
        uint64_t end = range->start + range->block.size;
        for (const struct run *run = run_at(counter, range->start); run->start < end; run++) {
            int64_t bytes = (int64_t)(MIN(run->end, end) - MAX(run->start, range->start));
            counter->changes[range->block.cell] += bytes;
            counter->rows[run->owner] -= bytes;
            counter->census->mapped_shared_bytes += run->is_of_file ? bytes : 0;
        }
    }
}

/* Blocks may lie in a mapping that was not taken for the allocator's. If there is still no room for them,
 * they are estimates, or lie in memory that is charged already. */
static void take_from_rows(struct counter *counter, int64_t in_blocks)
{
    static const uint8_t homes[] = { MARKER_FREE, MARKER_UNSEEN, MARKER_STACKS, MARKER_GLOBALS };
    int64_t left = in_blocks;
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        int64_t taken = MIN(left, counter->rows[homes[i]]);
        counter->rows[homes[i]] -= taken;
        left -= taken;
    }
    array_each(part, &counter->census->snapshot.parts)
        if (left > 0 && cells.items[part->cell].space == SPACE_HEAP)
            part->bytes -= (int64_t)((__int128)part->bytes * left / in_blocks);
}

static void list_parts(struct counter *counter, struct process *process, const struct snapshot *last)
{
    struct snapshot *snapshot = &counter->census->snapshot;
    const struct part **before = snapshot_index(last);
    int64_t in_blocks = 0;
    array_each(thread, &process->threads)
        each_live_cell(id, *thread) {
            enum space space = cells.items[*id].space;
            int64_t live = (int64_t)recording_clamp(lives.items[*id].bytes);
            int64_t bytes = MAX(counter->changes[*id] + (space == SPACE_HEAP ? live : 0), 0);
            if (space != SPACE_POOL && (bytes || live))
                array_push(&snapshot->parts,
                           (struct part){ *id, bytes, live, bytes - (before[*id] ? before[*id]->bytes : 0) });
            in_blocks = (int64_t)recording_clamp(in_blocks + (space == SPACE_HEAP ? bytes : 0));
        }
    free(before);
    take_from_rows(counter, in_blocks);
    /* In a fork, the blocks from before it are not known. */
    for (int marker = MARKER_FREE; marker <= MARKER_UNMEASURED; marker++) {
        bool is_inherited = process->shared->is_fork && (marker == MARKER_FREE || marker == MARKER_UNSEEN);
        snapshot_mark(snapshot, process, is_inherited ? MARKER_INHERITED : marker, counter->rows[marker]);
    }
    counter->census->library_bytes = counter->rows[OURS];
}

bool census_take(struct census *census, struct process *process, struct resident_size size, bool has_forked)
{
    FILE *maps = proc_open(process->pid, size.tid, "maps"),
         *pagemap = proc_open(process->pid, size.tid, "pagemap");
    struct census fresh = { .snapshot.time_ns = recording_now(), .size = size };
    const struct blocks *blocks = &heap_of(process)->spaces[SPACE_HEAP].blocks;
    struct counter counter = { .census = &fresh, .pid = process->pid, .regions = blocks_regions(blocks) };
    if (maps && pagemap)
        find_runs(&counter, maps, fileno(pagemap));
    /* It may have ended meanwhile, or freed what was found. */
    bool ok = counter.runs.count && resident_size_read(process, &fresh.size) &&
              fresh.size.bytes >= size.bytes - size.bytes / 16 && process->shared->ending != ENDING_EXEC;
    if (ok) {
        placed_blocks own = { 0 };
        mappings_list(process, &own);
        counter.changes = xcalloc(cells.count, sizeof *counter.changes);
        settle_runs(&counter, process->shared->is_fork && !has_forked);
        count_blocks(&counter, blocks);
        count_mappings(&counter, &own);
        list_parts(&counter, process, &census->snapshot);
        array_free(&own);
    }
    census_free(ok ? census : &fresh);
    *census = ok ? fresh : *census;
    free(counter.changes);
    array_free(&counter.runs);
    array_free(&counter.regions);
    if (counter.smaps)
        fclose(counter.smaps);
    if (maps)
        fclose(maps);
    if (pagemap)
        fclose(pagemap);
    return ok;
}

void census_free(struct census *census)
{
    array_free(&census->snapshot.parts);
    array_free(&census->files);
    array_free(&census->forked);
}
