#include "collector/outside/target.h"

#include "collector/outside/index.h"
#include "collector/outside/tables.h"
#include "collector/system/proc.h"
#include "common/unwind/libunwind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    PAGE = 4096,
    COPY_BYTES = 2 * PAGE,
    LONGEST_GAP = 16 * PAGE,
    MAPS_REST = 20, /* Reading the maps is followed by a rest so many times as long. */
};

/* One stack is walked at a time. A frame's slots are read in no order, so this goes back a little. */
static void copy_stack(struct reader *stack, uintptr_t address)
{
    static uint8_t copy[COPY_BYTES];
    const struct target *target = (struct target *)stack;
    reader_show(stack, target->stack.start, target->stack.bytes, (ssize_t)target->stack.size);
    if (reader_has(stack, address))
        return;
    uintptr_t start = address - (address % PAGE < 256 ? address % PAGE : 256),
              end = start - start % PAGE + COPY_BYTES;
    /* perf's copy ends at a page that has never been used, as in a large buffer. Once that is read, it does
     * not. */
    uintptr_t gap = target->stack.start + target->stack.size;
    for (; target->stack.chain && address - gap < LONGEST_GAP && gap % PAGE == 0; gap += PAGE)
        if (pread(target->memory_fd, copy, 1, (off_t)gap) != 1)
            break;
    if (stack->count && address > stack->start) /* What has been copied is not read again. */
        start = MAX(start, stack->start + stack->count);
    else if (stack->count)
        end = MIN(end, stack->start + WORD - 1);
    reader_show(stack, start, copy, pread(target->memory_fd, copy, end - start, (off_t)start));
}

static struct image *find_image(struct address_space *space, uintptr_t address)
{
    struct target *target = (struct target *)space;
    return code_image(target_code(target, address, false)) ?: target_registered_image(target);
}

struct target *target_open(struct process *process, pid_t tid)
{
    if (process->target)
        return process->target;
    if (!tables_library.space &&
        libunwind_open(LIBUNWIND_FILE)) /* Not before, because most recordings never need it. */
        libunwind_initialise();
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/mem", process->pid, tid);
    struct target target = { .space = { { .move = copy_stack }, find_image },
                             .process = process,
                             .memory_fd = open(path, O_RDONLY | O_CLOEXEC),
                             .tid = tid };
    target.refusal = target.memory_fd < 0 ? errno : 0;
    if (!target.refusal || process->is_attached)
        process->target = xmemdup(&target, sizeof target, sizeof target);
    return process->target;
}

void codes_free(code_list *codes)
{
    array_each(code, codes) {
        free(code->mapping.path);
        free((void *)code->segments.headers);
    }
    array_free(codes);
}

static void forget_code(struct target *target)
{
    codes_free(&target->codes);
    codes_free(&target->others);
    idmap_free(&target->frame_sizes);
    idmap_free(&target->verdicts);
}

void target_close(struct process *process)
{
    struct target *target = process->target;
    if (!target)
        return;
    forget_code(target);
    idmap_free(&target->line_ids);
    array_free(&target->lines);
    if (target->memory_fd >= 0)
        close(target->memory_fd);
    free(target);
    process->target = NULL;
}

void target_begin(struct target *target, pid_t tid, struct stack_copy stack)
{
    uint32_t unloads = target->process->shared->unloads;
    if (unloads != target->unloads)
        forget_code(target);
    target->unloads = unloads;
    uint64_t root = target->process->shared->registered;
    target->registered = target->memory_fd >= 0 ? root : 0;
    target->tid = tid;
    target->lacked_maps = false;
    target->stack = stack;
    copy_stack(&target->space.stack, stack.start);
}

bool target_read(struct target *target, uint64_t address, void *bytes, size_t size)
{
    if (pread(target->memory_fd, bytes, size, (off_t)address) == (ssize_t)size)
        return true;
    struct image *image = size >= WORD ? find_image(&target->space, address) : NULL;
    return image && reader_copy(&image->reader, address, bytes, size);
}

static int compare_code(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code *code = item;
    return address < code->mapping.start ? -1 : address >= code->mapping.end;
}

static struct code *find(const struct target *target, uint64_t address)
{
    return target->codes.count ? bsearch(&address, target->codes.items, target->codes.count,
                                         sizeof(struct code), compare_code)
                               : NULL;
}

/* Takes what is known of it from the old list, and returns false if that has no such mapping. */
static bool take_over(struct target *target, struct code *code)
{
    struct code *old = find(target, code->mapping.start);
    if (!old || old->mapping.start != code->mapping.start || old->mapping.end != code->mapping.end ||
        old->mapping.offset != code->mapping.offset || old->mapping.inode != code->mapping.inode)
        return false;
    *code = *old;
    old->mapping.path = NULL;
    old->segments.headers = NULL;
    return true;
}

void target_read_maps(struct target *target)
{
    if (recording_now() < target->next_maps_ns) {
        target->lacked_maps = true;
        return;
    }
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pid_t pid = target->process->pid;
    FILE *maps = proc_open(pid, target->tid, "maps") ?: proc_open(pid, pid, "maps");
    code_list codes = { 0 }, others = { 0 };
    uint64_t head = 0, head_inode = 0;
    for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping);) {
        if (mapping.path && !mapping.offset) {
            head = mapping.start;
            head_inode = mapping.inode;
        }
        struct code code = { .mapping = { pid, mapping.start, mapping.end, mapping.offset, mapping.inode,
                                          .head = head_inode == mapping.inode ? head : 0 } };
        if (!mapping.is_code) {
            if (mapping.path && mapping.is_readable && !mapping.is_shared) {
                code.mapping.path = xstrdup(mapping.path);
                array_push(&others, code);
            }
            continue;
        }
        if (!take_over(target, &code)) {
            code.mapping.path = mapping.path ? xstrdup(mapping.path) : NULL;
            target->changes += mapping.path != NULL;
            if ((code.is_identified = mapping.is_vdso))
                code_describe_vdso(&code);
        }
        array_push(&codes, code);
    }
    if (maps)
        fclose(maps);
    target->lacked_maps |= !codes.count;
    if (codes.count) { /* Otherwise it has ended, and its last samples need what is known. */
        forget_code(target);
        target->codes = codes;
        target->others = others;
    } else {
        codes_free(&others);
    }
    target->next_maps_ns = recording_now() + MAPS_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* Whether the mapping begins in this segment. If so, sets the bias. */
static bool place(struct segments *segments, const ElfW(Phdr) * segment, const struct mapping *mapping)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    if (segment->p_type != PT_LOAD || mapping->offset < (segment->p_offset & -page) ||
        mapping->offset >= segment->p_offset + segment->p_filesz)
        return false;
    segments->bias = mapping->start - (segment->p_vaddr - segment->p_offset + mapping->offset);
    return true;
}

static void open_module(struct code *code, int memory_fd)
{
    if (!code->is_identified && code->mapping.path &&
        (code->module = module_of_mapping(&code->mapping, memory_fd)))
        code->segments = module_read_segments(code->module);
    code->is_identified = true;
}

/* Whether the mapping lies where the file has code, and begins as that does. */
static bool is_copy(const struct target *target, const struct mapping *mapping, const struct code *file)
{
    const struct segments *segments = &file->segments;
    for (const ElfW(Phdr) *text = segments->headers; text < segments->headers + segments->count; text++) {
        uint64_t first = segments->bias + text->p_vaddr, start = MAX(first, mapping->start),
                 end = MIN(first + text->p_filesz, mapping->end);
        if (text->p_type != PT_LOAD || !(text->p_flags & PF_X) || start >= end)
            continue;
        char ours[256], theirs[sizeof ours];
        ssize_t size = MIN(end - start, sizeof ours);
        return pread(module_get(file->module)->fd, ours, size, (off_t)(text->p_offset + start - first)) ==
                   size &&
               pread(target->memory_fd, theirs, size, (off_t)start) == size &&
               memcmp(ours, theirs, size) == 0;
    }
    return false;
}

static bool take_from_neighbour(const struct target *target, struct code *code, struct code *other)
{
    open_module(other, target->memory_fd);
    for (size_t i = 0; i < other->segments.count; i++)
        if (place(&other->segments, &other->segments.headers[i], &other->mapping) &&
            is_copy(target, &code->mapping, other)) {
            code->module = other->module;
            code->segments = module_read_segments(code->module);
            code->segments.bias = other->segments.bias;
            return true;
        }
    return false;
}

/* Code that was moved to huge pages is anonymous, or a temporary file's. The data before or after it is still
 * its own file's. */
static bool identify_moved(const struct target *target, struct code *code)
{
    size_t after = 0;
    while (after < target->others.count && target->others.items[after].mapping.start < code->mapping.start)
        after++;
    size_t first = after ? after - 1 : 0, end = MIN(after + 1, target->others.count);
    for (size_t i = first; i < end; i++)
        if (target->others.items[i].mapping.inode == code->mapping.inode)
            return false;
    for (size_t i = first; i < end; i++)
        if (take_from_neighbour(target, code, &target->others.items[i]))
            return true;
    return false;
}

void code_identify(struct code *code, int memory_fd)
{
    open_module(code, memory_fd);
    for (size_t i = 0; i < code->segments.count; i++)
        if (code->segments.headers[i].p_flags & PF_X &&
            place(&code->segments, &code->segments.headers[i], &code->mapping))
            return;
    code->module = 0;
}

const struct code *target_code(struct target *target, uint64_t address, bool is_certain)
{
    struct code *code = find(target, address);
    if (!code && is_certain) {
        target_read_maps(target);
        code = find(target, address);
    }
    if (code && !code->is_identified && !(code->is_identified = identify_moved(target, code)))
        code_identify(code, target->memory_fd);
    return code;
}

/* A module's data comes after its code. */
uint32_t target_variable(struct target *target, uint64_t address)
{
    size_t below = 0;
    while (target && below < target->codes.count && target->codes.items[below].mapping.end <= address)
        below++;
    const struct code *code =
        below ? target_code(target, target->codes.items[below - 1].mapping.start, false) : NULL;
    for (size_t i = 0; code && code->module && i < code->segments.count; i++) {
        const ElfW(Phdr) *segment = &code->segments.headers[i];
        uint64_t in_file = address - code->segments.bias;
        if (segment->p_type == PT_LOAD && in_file - segment->p_vaddr < segment->p_memsz)
            return stack_find_location(code->module, in_file | SYMBOL_VARIABLE);
    }
    return 0;
}
