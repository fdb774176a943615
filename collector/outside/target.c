#include "collector/outside/target.h"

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
    return code_image(target_code((struct target *)space, address, false));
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

static void forget_code(struct target *target)
{
    array_each(code, &target->codes) {
        free(code->mapping.path);
        free((void *)code->segments.headers);
    }
    array_free(&target->codes);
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
    __typeof__(target->codes) codes = { 0 };
    uint64_t head = 0, head_inode = 0;
    for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping);) {
        if (mapping.path && !mapping.offset) {
            head = mapping.start;
            head_inode = mapping.inode;
        }
        struct code code = { .mapping = { pid, mapping.start, mapping.end, mapping.offset, mapping.inode,
                                          .head = head_inode == mapping.inode ? head : 0 } };
        if (!mapping.is_code)
            continue;
        if (!take_over(target, &code)) {
            code.mapping.path = mapping.path ? xstrdup(mapping.path) : NULL;
            target->changes += mapping.path != NULL;
            if (mapping.is_vdso)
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
    }
    target->next_maps_ns = recording_now() + MAPS_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* Returns false if the file has no code where the mapping begins. */
static bool read_segments(struct code *code, int fd)
{
    ElfW(Ehdr) elf;
    if (pread(fd, &elf, sizeof elf, 0) != sizeof elf)
        return false;
    ElfW(Phdr) *headers = xcalloc(elf.e_phnum + 2U, sizeof *headers);
    ssize_t size = pread(fd, headers, elf.e_phnum * sizeof *headers, (off_t)elf.e_phoff);
    code->segments = (struct segments){ 0, headers, size > 0 ? size / sizeof *headers : 0 };
    uint64_t page = sysconf(_SC_PAGESIZE);
    for (const ElfW(Phdr) *segment = headers; segment < headers + code->segments.count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            code->mapping.offset >= (segment->p_offset & -page) &&
            code->mapping.offset < segment->p_offset + segment->p_filesz) {
            code->segments.bias =
                code->mapping.start - (segment->p_vaddr - segment->p_offset + code->mapping.offset);
            return true;
        }
    return false;
}

static void identify(const struct target *target, struct code *code)
{
    uint32_t module = module_of_mapping(&code->mapping, target->memory_fd);
    if (module && read_segments(code, module_get(module)->fd)) {
        code->module = module;
        code_add_index(code);
    }
    free(code->mapping.path);
    code->mapping.path = NULL;
}

const struct code *target_code(struct target *target, uint64_t address, bool is_certain)
{
    struct code *code = find(target, address);
    if (!code && is_certain) {
        target_read_maps(target);
        code = find(target, address);
    }
    if (code && code->mapping.path)
        identify(target, code);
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
