#include "preload/ring/modules.h"

#include "preload/ring/emit.h"
#include "preload/unwind/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct own_places own_places;

#define START_PATIENCE_NS (200 * MILLISECOND)
#define PLUGIN_PATIENCE_NS SECOND

enum { EARLY_LIMIT = ARENA_MODULE_BYTES / 256 };

static uint32_t last_announced;

/* Has the collector open the file while it is still there. */
static void announce(void)
{
    last_announced = atomic_fetch_add(&session.arena->modules_announced, 1) + 1;
    arena_wake_collector(session.arena);
}

/* A collector that has not moved since it was last given up on is not waited for again. */
static void await_opening(uint32_t count, int64_t patience_ns)
{
    static uint32_t given_up_at = UINT32_MAX;
    _Atomic uint32_t *opened = &session.arena->modules_opened;
    int saved_errno = errno;
    int64_t limit_ns = 0;
    for (uint32_t seen;
         (seen = atomic_load(opened)) < count && seen != given_up_at && emit_collector_lives();) {
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        limit_ns = limit_ns ? limit_ns : now_ns + patience_ns;
        if (now_ns < limit_ns)
            futex_wait(opened, seen, 10 * MILLISECOND);
        else
            given_up_at = seen;
    }
    errno = saved_errno;
}

void modules_await_opening(void)
{
    await_opening(last_announced, START_PATIENCE_NS);
}

bool modules_may_announce_early(void)
{
    return session.arena && !session.is_confined && local.inside != INSIDE_US &&
           atomic_load(&session.arena->modules_announced) < EARLY_LIMIT;
}

void modules_after_load(uintptr_t address)
{
    if (!modules_may_announce_early())
        return;
    uint8_t before = inside_enter(INSIDE_US);
    if (unwind_after_load(address)) /* Another process may just have announced the same file. */
        await_opening(atomic_load(&session.arena->modules_announced), PLUGIN_PATIENCE_NS);
    inside_leave(before);
}

static void announce_file(void *path)
{
    module_number(&(struct unwind_module){ .path = path, .is_plugin = true });
}

void modules_before_load(const char *path)
{
    uint8_t before = inside_enter(INSIDE_US);
    unwind_lock_run(UNWIND_WAIT, announce_file, (void *)path);
    await_opening(atomic_load(&session.arena->modules_announced), PLUGIN_PATIENCE_NS);
    inside_leave(before);
}

void modules_before_unload(void)
{
    await_opening(last_announced, PLUGIN_PATIENCE_NS);
}

/* The path is a best guess: the collector checks the build, and asks /proc if it is wrong. */
static size_t write_path(char *path, const struct unwind_module *module, bool is_vdso)
{
    const char *name = *module->path ? module->path : own_places.program;
    size_t length = 0, name_length = strnlen(name, PATH_MAX - 1);
    if (*name != '/' && !is_vdso) {
        long folder = syscall(SYS_getcwd, path, PATH_MAX);
        if (folder > 0) {
            length = folder;
            path[length - 1] = '/';
        }
    }
    memcpy(path + length, name, name_length);
    path[length + name_length] = '\0';
    return length + name_length + 1;
}

/* A file without a build id is known by its size and time. If it has gone by the time that a walk meets it,
 * these are what they were before it was loaded. */
static void remember_or_recall(struct shared_module *entry, const char *path)
{
    static struct {
        uint64_t path_hash, file_size, modified_ns;
    } early[64];
    uint64_t hash = 0;
    for (; *path; path++)
        hash = hash * 257 + (uint8_t)*path;
    __typeof__(*early) *file = &early[hash % (sizeof early / sizeof *early)];
    if (!entry->start) {
        *file = (__typeof__(*file)){ hash, entry->file_size, entry->modified_ns };
    } else if (!entry->file_size && file->path_hash == hash) {
        entry->file_size = file->file_size;
        entry->modified_ns = file->modified_ns;
    }
}

static size_t describe(struct shared_module *entry, const struct unwind_module *module)
{
    entry->pid = process.pid;
    entry->start = module->start;
    entry->is_unused = false;
    entry->is_ours = module->start == own_places.library;
    entry->is_plugin = module->is_plugin;
    entry->is_vdso = module->start == own_places.vdso;
    entry->build_id_size = module->build_id_size <= UINT8_MAX ? module->build_id_size : 0;
    if (entry->build_id_size)
        memcpy(entry->text, module->build_id, entry->build_id_size);

    char *path = entry->text + entry->build_id_size;
    size_t path_bytes = write_path(path, module, entry->is_vdso);
    struct stat status;
    bool by_time = !entry->build_id_size && syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0;
    entry->file_size = by_time ? status.st_size : 0;
    entry->modified_ns = by_time ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec : 0;
    if (module->is_plugin && !entry->build_id_size)
        remember_or_recall(entry, path);
    return sizeof *entry + entry->build_id_size + path_bytes;
}

static void recall(struct shared_module *entry, const struct shared_module *wanted)
{
    entry->pid = wanted->pid;
    entry->start = wanted->start;
    entry->is_unused = false;
    atomic_fetch_add(&session.arena->modules_recalled, 1);
    announce();
}

static uint64_t find_or_add(const struct shared_module *wanted, size_t size)
{
    const size_t identity = offsetof(struct shared_module, file_size),
                 body = offsetof(struct shared_module, pid);
    uint32_t bytes = (size + ARENA_MODULE_UNIT - 1) & -ARENA_MODULE_UNIT;
    for (size_t offset = 0; offset + bytes <= ARENA_MODULE_BYTES;) {
        struct shared_module *entry = (struct shared_module *)(session.arena->modules + offset);
        uint64_t number = offset / ARENA_MODULE_UNIT + 1;
        uint32_t found = atomic_load(&entry->bytes);
        if (!found && atomic_compare_exchange_strong(&entry->bytes, &found, bytes)) {
            memcpy((char *)entry + body, (const char *)wanted + body, size - body);
            atomic_store(&entry->ready, 1);
            announce();
            return number;
        }
        if (found == bytes && atomic_load(&entry->ready) &&
            memcmp((char *)entry + identity, (const char *)wanted + identity, size - identity) == 0) {
            if (entry->is_unused)
                recall(entry, wanted);
            return number;
        }
        if (found % ARENA_MODULE_UNIT)
            break;
        offset += found;
    }
    atomic_fetch_add(&session.arena->modules_refused, 1);
    return ARENA_MODULE_BYTES / ARENA_MODULE_UNIT + 1;
}

uint64_t module_number(const struct unwind_module *module)
{
    if (!session.arena)
        return 0;
    int saved_errno = errno;
    _Alignas(struct shared_module) char buffer[sizeof(struct shared_module) + UINT8_MAX + 2 * PATH_MAX];
    struct shared_module *entry = (struct shared_module *)buffer;
    uint64_t number = find_or_add(entry, describe(entry, module));
    errno = saved_errno;
    return number << FRAME_MODULE_SHIFT;
}
