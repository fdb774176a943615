#include "collector/sources/blocked/target.h"

#include "collector/sources/blocked/tables.h"
#include "collector/store/modules.h"
#include "collector/system/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    PAGE = 4096,
    COPY_BYTES = 2 * PAGE,
    MAPS_REST = 20, /* Reading the maps is followed by a rest so many times as long. */
};

/* Of the stack that is being walked. */
static struct {
    uint64_t start, size;
    uint8_t bytes[COPY_BYTES];
} copy;

struct target *target_open(pid_t pid, pid_t tid, struct jit_owner *jit)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/mem", pid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL
                  : xmemdup(&(struct target){ .pid = pid, .jit = jit, .memory_fd = fd },
                            sizeof(struct target), sizeof(struct target));
}

static void forget_code(struct target *target)
{
    array_each(code, &target->codes)
        free(code->path);
    array_free(&target->codes);
    idmap_free(&target->frame_sizes);
    idmap_free(&target->verdicts);
}

void target_close(struct target *target)
{
    if (!target)
        return;
    forget_code(target);
    close(target->memory_fd);
    free(target);
}

static void copy_stack(const struct target *target, uint64_t start)
{
    ssize_t size = pread(target->memory_fd, copy.bytes, COPY_BYTES - start % PAGE, (off_t)start);
    copy.start = start;
    copy.size = size > 0 ? size : 0;
}

void target_begin(struct target *target, pid_t tid, uint64_t sp, uint32_t unloads)
{
    if (unloads != target->unloads)
        forget_code(target);
    target->unloads = unloads;
    target->tid = tid;
    target->lacked_maps = false;
    copy_stack(target, sp);
}

static bool is_copied(uint64_t address)
{
    return address - copy.start < copy.size && copy.size - (address - copy.start) >= sizeof(uint64_t);
}

bool target_word(struct target *target, uint64_t address, uint64_t *word)
{
    /* A frame's slots are read in no order, so go back a little. */
    if (!is_copied(address))
        copy_stack(target, address - (address % PAGE < 256 ? address % PAGE : 256));
    if (is_copied(address))
        memcpy(word, copy.bytes + (address - copy.start), sizeof *word);
    return is_copied(address);
}

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size)
{
    return pread(target->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

static void read_maps(struct target *target)
{
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    FILE *maps = proc_open_maps(target->pid, target->tid);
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
            array_push(&target->codes,
                       (struct code){ mapping.start, mapping.end, mapping.offset, mapping.inode,
                                      .head = head_inode == mapping.inode ? head : 0,
                                      .path = mapping.path ? xstrdup(mapping.path) : NULL });
    }
    fclose(maps);
    target->next_maps_ns = recording_now() + MAPS_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* Opening a device or a FIFO has effects. */
static int open_mapped(const char *path, const struct code *code)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == code->inode
               ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
               : -1;
}

/* The file may be under another root, or deleted. */
static int open_file(pid_t pid, const struct code *code)
{
    char *paths[] = { xstrdup(code->path), text_format("/proc/%d/root%s", pid, code->path),
                      text_format("/proc/%d/exe", pid),
                      text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, code->start, code->end) };
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        fd = fd >= 0 ? fd : open_mapped(paths[i], code);
        free(paths[i]);
    }
    return fd;
}

/* Only root can open a deleted file through /proc, but its module was opened when it was loaded. */
static int open_held(const struct target *target, const struct code *code)
{
    char head[PAGE];
    int fd = module_held_file(code->inode, head, target_read(target, code->head, head, PAGE) ? PAGE : 0);
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void identify(const struct target *target, struct code *code)
{
    int fd = open_file(target->pid, code);
    fd = fd >= 0 ? fd : open_held(target, code);
    uint32_t module = fd >= 0 ? tables_identify(fd, code->path) : 0;
    uint64_t address;
    if (module && tables_address(tables_of(module), code->offset, &address)) {
        code->module = module;
        code->bias = code->start - address;
    }
    free(code->path);
    code->path = NULL;
}

static int compare_code(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code *code = item;
    return address < code->start ? -1 : address >= code->end;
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
    if (code && code->path)
        identify(target, code);
    return code;
}
