#include "collector/outside/target.h"

#include "collector/outside/tables.h"
#include "collector/system/proc.h"
#include "common/unwind/libunwind.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    PAGE = 4096,
    COPY_BYTES = 2 * PAGE,
    MAPS_REST = 20, /* Reading the maps is followed by a rest so many times as long. */
};

/* One stack is walked at a time. A frame's slots are read in no order, so this goes back a little. */
static void copy_stack(struct reader *stack, uintptr_t address)
{
    static uint8_t copy[COPY_BYTES];
    uintptr_t start = address - (address % PAGE < 256 ? address % PAGE : 256);
    ssize_t size = pread(((struct target *)stack)->memory_fd, copy, COPY_BYTES - start % PAGE, (off_t)start);
    reader_show(stack, start, copy, size);
}

static struct image *find_image(struct address_space *space, uintptr_t address)
{
    return code_image(target_code((struct target *)space, address, false));
}

struct target *target_open(pid_t pid, pid_t tid, struct jit_owner *jit)
{
    if (!tables_library.space &&
        libunwind_open(LIBUNWIND_FILE)) /* Not before, because most recordings never need it. */
        libunwind_initialise();
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/mem", pid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL
                  : xmemdup(&(struct target){ .space = { { .move = copy_stack }, find_image },
                                              .pid = pid,
                                              .jit = jit,
                                              .memory_fd = fd },
                            sizeof(struct target), sizeof(struct target));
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

void target_close(struct target *target)
{
    if (!target)
        return;
    forget_code(target);
    idmap_free(&target->line_ids);
    array_free(&target->lines);
    close(target->memory_fd);
    free(target);
}

void target_begin(struct target *target, pid_t tid, uint64_t sp, uint32_t unloads)
{
    if (unloads != target->unloads)
        forget_code(target);
    target->unloads = unloads;
    target->tid = tid;
    target->lacked_maps = false;
    copy_stack(&target->space.stack, sp);
}

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size)
{
    return pread(target->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

static void read_maps(struct target *target)
{
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    FILE *maps = proc_open(target->pid, target->tid, "maps");
    target->lacked_maps |= !maps;
    if (!maps)
        return;
    forget_code(target);
    uint64_t head = 0, head_inode = 0;
    for (struct proc_mapping mapping; proc_next_mapping(maps, &mapping);) {
        if (mapping.path && !mapping.offset) {
            head = mapping.start;
            head_inode = mapping.inode;
        }
        if (mapping.is_code)
            array_push(
                &target->codes,
                (struct code){ .mapping = { target->pid, mapping.start, mapping.end, mapping.offset,
                                            mapping.inode, .head = head_inode == mapping.inode ? head : 0,
                                            .path = mapping.path ? xstrdup(mapping.path) : NULL } });
    }
    fclose(maps);
    target->next_maps_ns = recording_now() + MAPS_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* Returns false if the file has no code where the mapping begins. */
static bool read_segments(struct code *code, int fd)
{
    ElfW(Ehdr) elf;
    if (pread(fd, &elf, sizeof elf, 0) != sizeof elf)
        return false;
    ElfW(Phdr) *headers = xcalloc(elf.e_phnum, sizeof *headers);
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
    if (module && read_segments(code, module_get(module)->fd))
        code->module = module;
    free(code->mapping.path);
    code->mapping.path = NULL;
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

const struct code *target_code(struct target *target, uint64_t address, bool is_certain)
{
    struct code *code = find(target, address);
    if (!code && is_certain && recording_now() < target->next_maps_ns) {
        target->lacked_maps = true;
    } else if (!code && is_certain) {
        read_maps(target);
        code = find(target, address);
    }
    if (code && code->mapping.path)
        identify(target, code);
    return code;
}
