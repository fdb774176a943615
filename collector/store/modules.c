#include "collector/store/modules.h"

#include "collector/system/proc.h"
#include "collector/system/recording.h"
#include "common/base/intern.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum { NUMBERS = ARENA_MODULE_BYTES / ARENA_MODULE_UNIT, RECENT_ROOTS = 64 };
enum { COPY_LIMIT_BYTES = 16 << 20, LEAST_ID_BYTES = 8 };

static ARRAY(struct module *) modules;
static ARRAY(uint32_t) by_number;
static struct intern roots;
static size_t polled_bytes;
static uint32_t unknown, recalls_seen;

const struct module *module_get(uint32_t id)
{
    return modules.items[id - 1];
}

uint32_t module_count(void)
{
    return modules.count;
}

static void hold(struct module *module, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    module->device = status.st_dev;
    module->inode = status.st_ino;
    module->fd = fd;
}

/* A plugin that has just been written may be written over as soon as it is unloaded, and holding it open is
 * no help then. A memfd that is kept for the purpose counts as well. */
static void copy_if_fresh(struct module *module)
{
    struct stat status;
    if (!module->is_plugin || fstat(module->fd, &status) != 0 || status.st_size > COPY_LIMIT_BYTES ||
        status.st_ctime < time(NULL) - MODULE_FRESH_SECONDS)
        return;
    int copy = memfd_create("plugin", MFD_CLOEXEC);
    if (copy >= 0 && sendfile(copy, module->fd, &(off_t){ 0 }, status.st_size) == status.st_size &&
        futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim }) == 0)
        copy = atomic_exchange(&module->fd, copy);
    if (copy >= 0)
        close(copy);
}

static uint32_t add(struct module module)
{
    array_push(&modules, xmemdup(&module, sizeof module, sizeof module));
    return modules.count;
}

/* A path from a ring may name anything, and opening a device or a FIFO has effects. */
static bool try_file(struct module *module, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && symbol_module_matches(&module->identity, fd))
        hold(module, fd);
    else if (fd >= 0)
        close(fd);
    return module->fd >= 0;
}

void modules_note_root(pid_t pid)
{
    char link[32], root[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/root", pid);
    ssize_t size = readlink(link, root, sizeof root);
    if (size > 1)
        intern_add_bytes(&roots, root, size);
}

static bool search_roots(struct module *module)
{
    char path[3 * PATH_MAX];
    for (uint32_t id = roots.strings.count; id && roots.strings.count - id < RECENT_ROOTS; id--) {
        snprintf(path, sizeof path, "%s%s", intern_text(&roots, id), module->identity.path);
        if (try_file(module, path))
            return true;
    }
    return false;
}

static void rename_module(struct module *module, const char *path)
{
    free((char *)module->identity.path);
    module->identity.path = xstrdup(path);
}

/* What follows the start of a path that means something else to each process, or NULL. */
static const char *after_self(const char *path)
{
    static const char *const starts[] = { "/proc/self/", "/proc/thread-self/" };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return path + strlen(starts[i]);
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ? path + strlen("/dev/") : NULL;
}

/* A descriptor's number is no name for a library. */
static void name_after_file(struct module *module)
{
    char link[32], path[PATH_MAX] = { 0 };
    snprintf(link, sizeof link, "/proc/self/fd/%d", module->fd);
    if (readlink(link, path, sizeof path - 1) <= 0)
        return;
    char *mark = strstr(path, " (deleted)");
    if (mark)
        *mark = '\0';
    rename_module(module, path);
}

static void take_early_file(struct module *module)
{
    for (uint32_t id = modules.count; id; id--) {
        const struct module *early = module_get(id);
        if (early->fd >= 0 && early->is_early && symbol_module_matches(&module->identity, early->fd)) {
            module->fd = fcntl(early->fd, F_DUPFD_CLOEXEC, 0);
            module->device = early->device;
            module->inode = early->inode;
            if (after_self(module->identity.path))
                rename_module(module, early->identity.path);
            return;
        }
    }
}

/* The process may have changed its folder or its root, or the file may be deleted or a memfd. */
static void open_file(struct module *module, uint32_t pid, uint64_t start)
{
    char path[2 * PATH_MAX + 64];
    const char *own = after_self(module->identity.path);
    if (own)
        snprintf(path, sizeof path, "/proc/%u/%s", pid, own);
    if (try_file(module, own ? path : module->identity.path)) {
        if (own || strncmp(module->identity.path, "/proc/", strlen("/proc/")) == 0)
            name_after_file(module);
        return;
    }
    modules_note_root((pid_t)pid);
    snprintf(path, sizeof path, "/proc/%u/root%s", pid, module->identity.path);
    if (try_file(module, path) || search_roots(module))
        return;
    snprintf(path, sizeof path, "/proc/%u/exe", pid);
    if (try_file(module, path))
        return;

    FILE *maps = proc_open_maps((pid_t)pid, (pid_t)pid);
    for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping);) {
        if (start < mapping.start || start >= mapping.end || !mapping.path)
            continue;
        snprintf(path, sizeof path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping.start,
                 mapping.end);
        if (try_file(module, mapping.path))
            rename_module(module, mapping.path);
        else
            try_file(module, path);
        break;
    }
    if (maps)
        fclose(maps);
    if (module->fd < 0 && module->identity.build_id_size)
        take_early_file(module);
}

/* Two processes can announce one module at the same moment. */
static uint32_t find_twin(const struct symbol_module *wanted)
{
    for (uint32_t id = modules.count; id && modules.count - id < 64; id--) {
        const struct symbol_module *known = &module_get(id)->identity;
        if (strcmp(known->path, wanted->path) == 0 && known->build_id_size == wanted->build_id_size &&
            known->modified_ns == wanted->modified_ns && known->kind == wanted->kind &&
            memcmp(known->build_id, wanted->build_id, known->build_id_size) == 0)
            return id;
    }
    return 0;
}

static bool is_held_by(const struct module *module, int fd)
{
    struct stat status, held;
    return module->fd >= 0 && fstat(fd, &status) == 0 && fstat(module->fd, &held) == 0 &&
           status.st_dev == held.st_dev && status.st_ino == held.st_ino;
}

/* The loader and the kernel may have different paths for one file. */
static bool is_same_file(const struct module *known, const struct symbol_module *wanted, int fd)
{
    struct stat status;
    const struct symbol_module *identity = &known->identity;
    if (identity->build_id_size != wanted->build_id_size || identity->modified_ns != wanted->modified_ns ||
        (wanted->build_id_size && memcmp(identity->build_id, wanted->build_id, wanted->build_id_size) != 0))
        return false;
    return known->is_ours || is_held_by(known, fd) ||
           (fstat(fd, &status) == 0 && status.st_dev == known->device && status.st_ino == known->inode);
}

/* `fd` is its file, and stays the caller's. */
static void use(struct module *module, int fd)
{
    module->is_unused = false;
    if (module->fd < 0 && !module->is_ours)
        hold(module, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

uint32_t module_of_file(const struct symbol_module *identity, int fd)
{
    modules_poll();
    for (uint32_t id = modules.count; id; id--)
        if (is_same_file(module_get(id), identity, fd)) {
            use(modules.items[id - 1], fd);
            return id;
        }
    struct module module = { .identity = *identity, .fd = -1, .is_found = true };
    use(&module, fd);
    for (uint32_t id = modules.count; id; id--)
        if (module_get(id)->is_early &&
            is_held_by(module_get(id), fd)) { /* A copy stands for the file that is mapped. */
            module.device = module_get(id)->device;
            module.inode = module_get(id)->inode;
            break;
        }
    module.identity.path = xstrdup(identity->path);
    module.identity.build_id =
        xmemdup(identity->build_id, identity->build_id_size, identity->build_id_size + 1);
    return add(module);
}

int module_held_file(uint64_t inode, const void *head, size_t head_size)
{
    modules_poll();
    for (uint32_t id = modules.count; id; id--) {
        const struct module *module = module_get(id);
        size_t id_size = module->identity.build_id_size;
        if (module->fd >= 0 &&
            (id_size >= LEAST_ID_BYTES ? memmem(head, head_size, module->identity.build_id, id_size) != NULL
                                       : module->inode == inode))
            return module->fd;
    }
    return -1;
}

/* The path as the process gave it. The caller frees it. */
static char *announced_path(const struct shared_module *entry)
{
    const char *path = entry->text + entry->build_id_size;
    const char *end = recording.arena->modules + ARENA_MODULE_BYTES;
    return xstrndup(path < end ? path : end, path < end ? MIN(end - path, 2 * PATH_MAX) : 0);
}

static void recall(struct module *module, const struct shared_module *entry)
{
    /* A copy, because the search may change the path while the naming thread reads it. */
    struct module found = { .identity = module->identity, .fd = -1, .is_plugin = module->is_plugin };
    found.identity.path = announced_path(entry);
    if (module->is_unused && module->fd < 0) {
        open_file(&found, entry->pid, entry->start);
        copy_if_fresh(&found);
        module->device = found.device;
        module->inode = found.inode;
        module->fd = found.fd;
    }
    free((char *)found.identity.path);
    module->is_unused = false;
}

static struct shared_module *entry_at(size_t index)
{
    return (struct shared_module *)(recording.arena->modules + index * ARENA_MODULE_UNIT);
}

void module_mark_unused(uint32_t id)
{
    struct module *module = modules.items[id - 1];
    for (size_t index = 0; index < by_number.count && !module->is_unused; index++)
        if (by_number.items[index] == id)
            entry_at(index)->is_unused = true;
    module->is_unused = true;
}

void module_close(uint32_t id)
{
    close(atomic_exchange(&modules.items[id - 1]->fd, -1));
}

static void take_recalls(void)
{
    uint32_t recalls = atomic_load(&recording.arena->modules_recalled);
    for (size_t index = 0; index < by_number.count && recalls != recalls_seen; index++) {
        struct module *module = by_number.items[index] ? modules.items[by_number.items[index] - 1] : NULL;
        if (module && module->is_unused && !entry_at(index)->is_unused)
            recall(module, entry_at(index));
    }
    recalls_seen = recalls;
}

static uint32_t take_in(const struct shared_module *shared, size_t bytes)
{
    _Alignas(struct shared_module) char copy[sizeof *shared + UINT8_MAX + 2 * PATH_MAX + 1] = { 0 };
    memcpy(copy, (const void *)shared, bytes < sizeof copy ? bytes : sizeof copy - 1);
    const struct shared_module *entry = (const struct shared_module *)copy;
    struct module module = { .identity = { .kind = entry->is_vdso ? SYMBOL_VDSO : SYMBOL_ELF,
                                           .path = entry->text + entry->build_id_size,
                                           .build_id = (const uint8_t *)entry->text,
                                           .build_id_size = entry->build_id_size,
                                           .file_size = entry->file_size,
                                           .modified_ns = entry->modified_ns },
                             .fd = -1,
                             .is_ours = entry->is_ours,
                             .is_plugin = entry->is_plugin };
    uint32_t twin = find_twin(&module.identity);
    if (twin) {
        recall(modules.items[twin - 1], shared);
        return twin;
    }
    module.identity.path = xstrdup(module.identity.path);
    module.identity.build_id = xmemdup(entry->text, entry->build_id_size, entry->build_id_size + 1);
    module.is_early = module.is_plugin && !entry->start;
    struct stat status;
    if (module.is_ours)
        module.inode = stat(module.identity.path, &status) == 0 ? status.st_ino : 0;
    else if (!entry->is_vdso)
        open_file(&module, entry->pid, entry->start);
    for (uint32_t id = modules.count; id; id--)
        if (module_get(id)->is_found && is_same_file(module_get(id), &module.identity, module.fd)) {
            use(modules.items[id - 1], module.fd);
            close(module.fd);
            free((char *)module.identity.path);
            free((uint8_t *)module.identity.build_id);
            return id;
        }
    copy_if_fresh(&module);
    return add(module);
}

/* Returns the size of the entry at this index, or 0 if there is none. */
static size_t look_at(size_t index)
{
    size_t offset = index * ARENA_MODULE_UNIT;
    if (offset + sizeof(struct shared_module) > ARENA_MODULE_BYTES)
        return 0;
    const struct shared_module *entry = entry_at(index);
    size_t bytes = atomic_load(&entry->bytes);
    if (bytes < sizeof *entry || bytes % ARENA_MODULE_UNIT || bytes > ARENA_MODULE_BYTES - offset)
        return 0;
    array_extend(&by_number, index + 1);
    if (!by_number.items[index] && atomic_load(&entry->ready))
        by_number.items[index] = take_in(entry, bytes);
    return bytes;
}

void modules_poll(void)
{
    struct arena *arena = recording.arena;
    uint32_t announced = atomic_load(&arena->modules_announced);
    take_recalls();
    bool all_ready = true;
    for (size_t offset = polled_bytes, bytes; (bytes = look_at(offset / ARENA_MODULE_UNIT)); offset += bytes)
        if ((all_ready = all_ready && by_number.items[offset / ARENA_MODULE_UNIT]))
            polled_bytes = offset + bytes;
    if (atomic_load(&arena->modules_opened) != announced) {
        atomic_store(&arena->modules_opened, announced);
        futex_wake(&arena->modules_opened);
    }
}

uint32_t module_of_number(uint32_t number)
{
    size_t index = number - 1;
    if (index < by_number.count && by_number.items[index])
        return by_number.items[index];
    if (index < NUMBERS && look_at(index) && by_number.items[index])
        return by_number.items[index];
    if (!unknown)
        unknown = add((struct module){ .identity = { .path = "[unknown]", .build_id = (const uint8_t *)"" },
                                       .fd = -1 });
    return unknown;
}

uint32_t module_add_jit(pid_t pid)
{
    return add((struct module){ .identity = { .kind = SYMBOL_JIT,
                                              .path = text_format("/tmp/perf-%d.map", pid),
                                              .build_id = (const uint8_t *)"" },
                                .fd = -1 });
}
