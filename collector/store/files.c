#include "collector/store/files.h"

#include "collector/system/kernel.h"
#include "collector/system/proc.h"
#include "common/base/intern.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum { RECENT_ROOTS = 64, COPY_LIMIT_BYTES = 16 << 20, LEAST_ID_BYTES = 8, HEAD_BYTES = 4096 };

static struct intern roots;

void file_hold(struct module *module, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    module->device = status.st_dev;
    module->inode = status.st_ino;
    module->fd = fd;
}

bool file_is_held_by(const struct module *module, int fd)
{
    struct stat status, held;
    return module->fd >= 0 && fstat(fd, &status) == 0 && fstat(module->fd, &held) == 0 &&
           status.st_dev == held.st_dev && status.st_ino == held.st_ino;
}

void file_copy_if_fresh(struct module *module)
{
    struct stat status;
    if (!module->is_plugin || fstat(module->fd, &status) != 0 || status.st_size > COPY_LIMIT_BYTES ||
        status.st_ctime < time(NULL) - MODULE_FRESH_SECONDS)
        return;
    int copy = kernel_memory_file("plugin", false);
    if (copy >= 0 && sendfile(copy, module->fd, &(off_t){ 0 }, status.st_size) == status.st_size &&
        futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim }) == 0)
        copy = atomic_exchange(&module->fd, copy);
    if (copy >= 0)
        close(copy);
}

/* A path may name anything, and opening a device or a FIFO has effects. */
static bool try_file(struct module *module, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (module->is_found && status.st_ino != module->inode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (module->is_found || symbol_module_matches(&module->identity, fd)))
        file_hold(module, fd);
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
    for (uint32_t id = module_count(); id; id--) {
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

/* The process may have changed its root, or its program may be deleted. */
static bool try_paths(struct module *module, pid_t pid)
{
    char path[2 * PATH_MAX + 64];
    const char *own = after_self(module->identity.path);
    if (own)
        snprintf(path, sizeof path, "/proc/%d/%s", pid, own);
    if (try_file(module, own ? path : module->identity.path)) {
        if (own || strncmp(module->identity.path, "/proc/", strlen("/proc/")) == 0)
            name_after_file(module);
        return true;
    }
    modules_note_root(pid);
    snprintf(path, sizeof path, "/proc/%d/root%s", pid, module->identity.path);
    if (try_file(module, path) || search_roots(module))
        return true;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return try_file(module, path);
}

/* For a file that is deleted, or a memfd. */
static bool try_mapping(struct module *module, pid_t pid, uint64_t start, uint64_t end)
{
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
    return try_file(module, path);
}

void file_find_announced(struct module *module, pid_t pid, uint64_t start)
{
    if (try_paths(module, pid))
        return;
    FILE *maps = proc_open(pid, pid, "maps"); /* The process may have changed its folder. */
    for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping);) {
        if (start < mapping.start || start >= mapping.end || !mapping.path)
            continue;
        if (try_file(module, mapping.path))
            rename_module(module, mapping.path);
        else
            try_mapping(module, pid, mapping.start, mapping.end);
        break;
    }
    if (maps)
        fclose(maps);
    if (module->fd < 0 && module->identity.build_id_size)
        take_early_file(module);
}

/* Only root can open a deleted file through /proc, but its module was opened when it was loaded. */
static void take_held_file(struct module *module, const struct mapping *mapping, int memory_fd)
{
    char head[HEAD_BYTES];
    size_t size = pread(memory_fd, head, sizeof head, (off_t)mapping->head) == sizeof head ? sizeof head : 0;
    for (uint32_t id = module_count(); id && module->fd < 0; id--) {
        const struct module *known = module_get(id);
        size_t id_size = known->identity.build_id_size;
        if (known->fd >= 0 &&
            (id_size >= LEAST_ID_BYTES ? memmem(head, size, known->identity.build_id, id_size) != NULL
                                       : known->inode == mapping->inode))
            file_hold(module, fcntl(known->fd, F_DUPFD_CLOEXEC, 0));
    }
}

static void read_build_id(struct symbol_module *identity, Elf *elf)
{
    const void *id = "";
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    identity->build_id_size = size > 0 && size <= UINT8_MAX ? size : 0;
    identity->build_id = xmemdup(id, identity->build_id_size, identity->build_id_size + 1);
}

void file_identify_vdso(struct symbol_module *identity)
{
    elf_version(EV_CURRENT);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = xmemdup(header, size, size);
    Elf *elf = elf_memory(copy, size);
    read_build_id(identity, elf);
    elf_end(elf);
    free(copy);
}

static bool read_identity(struct symbol_module *identity, int fd)
{
    elf_version(EV_CURRENT);
    struct stat status;
    Elf *elf = fstat(fd, &status) == 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    bool is_elf = elf && elf_kind(elf) == ELF_K_ELF;
    if (is_elf) {
        read_build_id(identity, elf);
        if (!identity->build_id_size) {
            identity->file_size = status.st_size;
            identity->modified_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
        }
    }
    elf_end(elf);
    return is_elf;
}

bool file_find_mapped(struct module *module, const struct mapping *mapping, int memory_fd)
{
    module->inode = mapping->inode;
    if (!try_paths(module, mapping->pid) && !try_mapping(module, mapping->pid, mapping->start, mapping->end))
        take_held_file(module, mapping, memory_fd);
    return read_identity(&module->identity, module->fd);
}

void file_find_inside(struct module *module, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        module->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
}
