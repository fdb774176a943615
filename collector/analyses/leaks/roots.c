#include "collector/analyses/leaks/roots.h"

#include "collector/analyses/heap/mappings.h"
#include "collector/system/proc.h"
#include "common/base/sort.h"

#include <elf.h>
#include <fnmatch.h>
#include <sys/param.h>

enum {
    THREAD_RECORD_BYTES = 2560, /* At least glibc's struct pthread. */
    SPARE_STORAGE_BYTES = 4096, /* That it sets aside for libraries that come later. */
};

struct finder {
    struct roots *roots;
    int memory_fd;
    bool is_fork;
    span_list anonymous; /* The private and writable mappings that have no file, in order. */
    struct span first_stack;
};

static bool is_named(const char *path, const char *const *globs)
{
    while (*globs && fnmatch(*globs, basename(path), 0) != 0)
        globs++;
    return *globs;
}

static bool is_allocator(const char *path)
{
    return is_named(path, (const char *const[]){ "lib*malloc*.so*", "libhoard.so*", NULL });
}

bool roots_hides_pointers(const char *path)
{
    return is_allocator(path) || is_named(path, (const char *const[]){ "ld-*.so*", "libdl[.-]*", NULL });
}

static bool read_memory(const struct finder *finder, uint64_t address, void *bytes, size_t size)
{
    return pread(finder->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The maps do not say where a module's zeroed data ends. An allocator's has the addresses of old blocks. */
static bool add_module(struct finder *finder, uint64_t head, const struct proc_mapping *code)
{
    const char *path = code->path;
    Elf64_Ehdr header;
    Elf64_Phdr parts[64];
    if (!read_memory(finder, head, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phnum > COUNT_OF(parts) ||
        !read_memory(finder, head + header.e_phoff, parts, header.e_phnum * sizeof *parts))
        return false;
    bool is_excluded = is_allocator(path) || proc_maps_library(code);
    bool is_libc = is_named(path, (const char *const[]){ "libc[.-]*", NULL }), has_bias = false;
    uint64_t bias = 0;
    for (const Elf64_Phdr *part = parts; part < parts + header.e_phnum; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        bias = has_bias ? bias : head - (part->p_vaddr - part->p_offset);
        has_bias = true;
        if (part->p_flags & PF_W)
            array_push(is_excluded ? &finder->roots->excluded : &finder->roots->spans,
                       (struct span){ bias + part->p_vaddr, bias + part->p_vaddr + part->p_memsz,
                                      is_libc ? SPAN_LIBC : SPAN_PLAIN });
    }
    return true;
}

/* To read a device's memory may disturb it. */
static bool is_plain_file(const char *path)
{
    return strncmp(path, "/dev/", 5) != 0 || strncmp(path, "/dev/zero", 9) == 0 ||
           strncmp(path, "/dev/shm/", 9) == 0;
}

static void read_maps(struct finder *finder, FILE *maps)
{
    uint64_t inode = 0, head = 0;
    bool is_module = false;
    for (struct proc_mapping mapping; proc_next_mapping(maps, &mapping);) {
        struct span span = { mapping.start, mapping.end, SPAN_PLAIN };
        if (mapping.path && (mapping.inode != inode || (!mapping.offset && !mapping.is_writable))) {
            inode = mapping.inode;
            head = mapping.offset ? 0 : mapping.start;
            is_module = false;
        }
        if (mapping.path && mapping.is_code && head && !is_module)
            is_module = add_module(finder, head, &mapping);
        if (!mapping.is_writable)
            continue;
        if (mapping.path && !is_module && !proc_maps_arena(&mapping) && is_plain_file(mapping.path))
            array_push(&finder->roots->spans, span);
        else if (!mapping.path)
            array_push(&finder->anonymous, span);
        if (strcmp(mapping.name, "[stack]") == 0)
            finder->first_stack = span;
    }
}

static int compare_span(const void *address, const void *item)
{
    const struct span *span = item;
    return *(const uint64_t *)address < span->start ? -1 : *(const uint64_t *)address >= span->end;
}

static struct span mapping_at(const struct finder *finder, uint64_t address)
{
    const span_list *all = &finder->anonymous;
    const struct span *found =
        all->count ? bsearch(&address, all->items, all->count, sizeof *found, compare_span) : NULL;
    return found ? *found : (struct span){ 0 };
}

/* Its stack ends at its storage, unless it is the first. If `sp` is elsewhere, as on a coroutine's stack or
 * in a handler, or is not known, all of that may be in use. */
static void add_thread(struct finder *finder, const struct shared_scan *scan, uint64_t handle, uint64_t sp)
{
    bool is_first = handle == scan->first_handle;
    struct span home = mapping_at(finder, handle);
    uint64_t storage = MIN(scan->storage_bytes, UINT32_MAX) + SPARE_STORAGE_BYTES;
    struct span own = { handle - MIN(BY_PROCESSOR(storage, 0), handle - home.start),
                        MIN(handle + THREAD_RECORD_BYTES + BY_PROCESSOR(0, storage), home.end), SPAN_PLAIN };
    array_push(&finder->roots->spans, own);
    struct span stack = is_first ? finder->first_stack : (struct span){ home.start, handle, SPAN_PLAIN };
    uint64_t used_from = !sp                         ? (is_first ? scan->arguments : own.start)
                         : compare_span(&sp, &stack) ? stack.start
                                                     : sp;
    if (!is_first && !home.end)
        return;
    array_push(&finder->roots->spans, (struct span){ used_from, stack.end, SPAN_PLAIN });
    if (finder->is_fork && is_first)
        array_push(&finder->roots->excluded, (struct span){ stack.start, used_from, SPAN_PLAIN });
}

static void add_threads(struct finder *finder, struct process *process)
{
    const struct shared_scan *scan = &process->shared->scan;
    struct idmap stopped = { 0 };
    size_t count = 0;
    struct thread_roots thread;
    for (uint64_t at = scan->roots;
         at && count++ < ARENA_MAX_SLOTS && read_memory(finder, at, &thread, sizeof thread);
         at = thread.next) {
        *idmap_at(&stopped, 0, thread.handle) = 1;
        for (size_t i = 0; i < COUNT_OF(thread.words); i++)
            array_push(&finder->roots->words, thread.words[i]);
        for (size_t i = 0; i < COUNT_OF(thread.ours); i++)
            array_push(&finder->roots->excluded,
                       (struct span){ thread.ours[i].start, thread.ours[i].start + thread.ours[i].size,
                                      SPAN_PLAIN });
        array_push(&finder->roots->words, thread.sp);
        add_thread(finder, scan, thread.handle, thread.is_off_stack ? UINT64_MAX : thread.sp);
    }
    array_each(item, &process->threads) {
        const struct thread *other = *item;
        if (other->handle && !other->end_ns && !other->has_left && !idmap_get(&stopped, 0, other->handle))
            add_thread(finder, scan, other->handle, UINT64_MAX);
    }
    if (!idmap_get(&stopped, 0, scan->first_handle)) /* Its storage outlasts it. */
        add_thread(finder, scan, scan->first_handle, 0);
    array_push(&finder->roots->spans, (struct span){ MAX(scan->arguments, finder->first_stack.start),
                                                     finder->first_stack.end, SPAN_PLAIN });
    array_push(&finder->roots->spans,
               (struct span){ scan->environment, scan->environment + MIN(scan->environment_bytes, UINT32_MAX),
                              false });
    idmap_free(&stopped);
}

static void join_spans(span_list *spans)
{
    array_sort_by_key(spans);
    size_t count = 0;
    array_each(span, spans) {
        if (count && span->start <= spans->items[count - 1].end)
            spans->items[count - 1].end = MAX(span->end, spans->items[count - 1].end);
        else if (span->start < span->end)
            spans->items[count++] = *span;
    }
    spans->count = count;
}

bool roots_find(struct roots *roots, struct process *process, pid_t tid, int memory_fd)
{
    *roots = (struct roots){ 0 };
    FILE *maps = proc_open(process->pid, tid, "maps");
    if (!maps)
        return false;
    struct finder finder = { .roots = roots, .memory_fd = memory_fd, .is_fork = process->shared->is_fork };
    read_maps(&finder, maps);
    fclose(maps);
    add_threads(&finder, process);
    placed_blocks own = { 0 };
    mappings_list(process, &own);
    array_each(range, &own)
        array_push(&roots->spans,
                   (struct span){ range->start, range->start + range->block.size, SPAN_PLAIN });
    /* The blocks and mappings that a fork has inherited are not known. */
    for (size_t i = 0; finder.is_fork && i < finder.anonymous.count; i++)
        array_push(&roots->spans, (struct span){ finder.anonymous.items[i].start,
                                                 finder.anonymous.items[i].end, SPAN_INHERITED });
    join_spans(&roots->excluded);
    bool has_maps = finder.anonymous.count;
    array_free(&own);
    array_free(&finder.anonymous);
    return has_maps;
}

void roots_free(struct roots *roots)
{
    array_free(&roots->spans);
    array_free(&roots->excluded);
    array_free(&roots->words);
}
