#include "report/record/program.h"

#include "common/base/array.h"
#include "common/format/modes.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Ours, by the linker. */
extern const ElfW(Ehdr) __ehdr_start;

static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : access(path, X_OK) == 0 ? 0 : errno;
}

char *program_find(const char *name)
{
    if (strchr(name, '/') || !*name)
        return (errno = check_runnable(name)) ? NULL : xstrdup(name);
    const char *folders = getenv("PATH");
    int failure = ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin", *end; at; at = *end ? end + 1 : NULL) {
        end = strchrnul(at, ':');
        char *path = text_format("%.*s/%s", end == at ? 1 : (int)(end - at), end == at ? "." : at, name);
        int result = check_runnable(path);
        if (!result)
            return path;
        if (result == EACCES && access(path, F_OK) == 0)
            failure = result;
        free(path);
    }
    errno = failure;
    return NULL;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static const char *judge_elf(int fd, const ElfW(Ehdr) * header, const char *path, uint32_t modes)
{
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header->e_machine != __ehdr_start.e_machine)
        return "it is built for another word size or processor";
    for (int i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
            sizeof segment)
            break;
        if (segment.p_type == PT_INTERP)
            return NULL;
    }
    /* The loader has no interpreter either, and it does preload. */
    const char *name = basename(path);
    return modes & MODES_OUTSIDE || strncmp(name, "ld-", 3) == 0 || strcmp(name, "ld.so") == 0
               ? NULL
               : "it is statically linked, so no library can be preloaded into it, and only its time and "
                 "page faults can be "
                 "recorded";
}

static const char *judge(const char *path, uint32_t modes, int scripts_left)
{
    union {
        ElfW(Ehdr) header;
        char text[256];
    } start = { .text = "" };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *obstacle = NULL;
    bool is_read = fd >= 0 && read(fd, start.text, sizeof start.text - 1) > 0;
    if (is_read && memcmp(start.text, "#!", 2) == 0) {
        const char *interpreter = strtok(start.text + 2, " \t\n");
        obstacle = interpreter && scripts_left ? judge(interpreter, modes, scripts_left - 1) : NULL;
    } else if (gains_privileges(path)) {
        obstacle = "it is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD";
    } else if (is_read && memcmp(start.text, ELFMAG, SELFMAG) == 0) {
        obstacle = judge_elf(fd, &start.header, path, modes);
    }
    if (fd >= 0)
        close(fd);
    return obstacle;
}

const char *program_obstacle(const char *path, uint32_t modes)
{
    return judge(path, modes, 4);
}
