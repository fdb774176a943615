#include "collector/store/modules.h"

#include "collector/store/files.h"
#include "collector/system/recording.h"
#include "common/base/array.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { NUMBERS = ARENA_MODULE_BYTES / ARENA_MODULE_UNIT };

static ARRAY(struct module *) modules;
static ARRAY(uint32_t) by_number;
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

static uint32_t add(struct module module)
{
    array_push(&modules, xmemdup(&module, sizeof module, sizeof module));
    return modules.count;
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

/* The loader and the kernel may have different paths for one file. */
static bool is_same_file(const struct module *known, const struct symbol_module *wanted, int fd)
{
    struct stat status;
    const struct symbol_module *identity = &known->identity;
    if (identity->build_id_size != wanted->build_id_size || identity->modified_ns != wanted->modified_ns ||
        (wanted->build_id_size && memcmp(identity->build_id, wanted->build_id, wanted->build_id_size) != 0))
        return false;
    return known->is_ours || file_is_held_by(known, fd) ||
           (fstat(fd, &status) == 0 && status.st_dev == known->device && status.st_ino == known->inode);
}

/* Returns the known module that this one is the same as, which then has its file open, or 0. */
static uint32_t merge(const struct module *module, bool only_found)
{
    for (uint32_t id = modules.count; id; id--) {
        struct module *known = modules.items[id - 1];
        if ((only_found && !known->is_found) || !is_same_file(known, &module->identity, module->fd))
            continue;
        known->is_unused = false;
        if (known->fd < 0)
            file_hold(known, fcntl(module->fd, F_DUPFD_CLOEXEC, 0));
        return id;
    }
    return 0;
}

static void discard(const struct module *module)
{
    close(module->fd);
    free((char *)module->identity.path);
    free((uint8_t *)module->identity.build_id);
}

/* Adds a module that no process has announced yet. */
static uint32_t add_found(struct module module)
{
    for (uint32_t id = modules.count; id; id--)
        if (module_get(id)->is_early && file_is_held_by(module_get(id), module.fd)) {
            module.device = module_get(id)->device; /* A copy stands for the file that is mapped. */
            module.inode = module_get(id)->inode;
            break;
        }
    return add(module);
}

uint32_t module_of_mapping(const struct mapping *mapping, int memory_fd)
{
    modules_poll();
    struct module module = { .identity.path = xstrdup(mapping->path), .fd = -1, .is_found = true };
    bool is_elf = file_find_mapped(&module, mapping, memory_fd);
    uint32_t known = is_elf ? merge(&module, false) : 0;
    if (is_elf && !known)
        return add_found(module);
    discard(&module);
    return known;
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
        file_find_announced(&found, (pid_t)entry->pid, entry->start);
        file_copy_if_fresh(&found);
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

uint32_t module_next_announced(uint32_t *number, struct shared_module **entry)
{
    while (*number < by_number.count && !by_number.items[*number])
        ++*number;
    *entry = entry_at(*number);
    return *number < by_number.count ? by_number.items[(*number)++] : 0;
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
        file_find_announced(&module, (pid_t)entry->pid, entry->start);
    uint32_t known = merge(&module, true);
    if (known) {
        discard(&module);
        return known;
    }
    file_copy_if_fresh(&module);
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

uint32_t module_add_jit(pid_t pid, pid_t inner_pid)
{
    struct module module = { .identity = { .kind = SYMBOL_JIT, .build_id = (const uint8_t *)"" }, .fd = -1 };
    if (inner_pid) /* It may write the file later, or be gone when that is read. */
        file_find_inside(&module,
                         module.identity.path = text_format("/proc/%d/root/tmp/perf-%d.map", pid, inner_pid));
    else
        module.identity.path = text_format("/tmp/perf-%d.map", pid);
    return add(module);
}

uint32_t module_of_vdso(void)
{
    static uint32_t id;
    for (uint32_t known = modules.count; known && !id; known--)
        id = module_get(known)->identity.kind == SYMBOL_VDSO ? known : 0;
    if (!id) {
        struct module module = { .identity = { .kind = SYMBOL_VDSO, .path = "linux-vdso.so.1" }, .fd = -1 };
        file_identify_vdso(&module.identity);
        id = add(module);
    }
    return id;
}

uint32_t module_of_scripts(void)
{
    static uint32_t id;
    if (!id)
        id = add((struct module){
            .identity = { .kind = SYMBOL_SCRIPT, .path = "[python]", .build_id = (const uint8_t *)"" },
            .fd = -1 });
    return id;
}
