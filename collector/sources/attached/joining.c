#include "collector/sources/attached/joining.h"

#include "collector/system/proc.h"

#include <fcntl.h>
#include <gelf.h>

/* A program in pure Go may have a loader and yet no library. It starts its threads by itself, so ours stays
 * out. */
static bool needs_libraries(const char *path)
{
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_known = false, needs = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *data = segment.p_type == PT_DYNAMIC ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
                                                                             segment.p_filesz, ELF_T_DYN)
                                                      : NULL;
        GElf_Dyn entry;
        for (int j = 0; data && gelf_getdyn(data, j, &entry); j++, is_known = true)
            needs |= entry.d_tag == DT_NEEDED;
    }
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return needs || !is_known;
}

static bool has_library(pid_t pid)
{
    FILE *maps = proc_open(pid, pid, "maps");
    bool is_read = false, has_ours = false, has_musl = false;
    for (struct proc_mapping mapping; maps && proc_next_mapping(maps, &mapping); is_read = true) {
        has_ours |= mapping.path && strstr(mapping.path, "ringprof") &&
                    (strstr(mapping.path, "/libringprof") || strstr(mapping.path, "/memfd:"));
        has_musl |=
            mapping.path && (strstr(mapping.path, "/ld-musl-") || strstr(mapping.path, "musl/libc.so"));
    }
    if (maps)
        fclose(maps);
    return !is_read || (has_ours && !has_musl);
}

bool joining_is_ruled_out(pid_t pid, uint64_t *memory)
{
    struct proc_status status;
    struct proc_program program;
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (!proc_status(pid, &status) || status.is_fork || !status.has_program || !proc_program(pid, &program) ||
        readlink(link, path, sizeof path - 1) < 0)
        return false;
    /* The loader has no loader either, when it is run as a command. */
    if (!program.has_loader && strncmp(basename(path), "ld-", 3) != 0 && strcmp(basename(path), "ld.so") != 0)
        return true;
    /* It maps the preloaded libraries first of all, and never sleeps. */
    uint64_t first_ns = *memory;
    *memory = first_ns ?: status.usage.cpu_ns + 1;
    if (!first_ns || (status.state != 'S' && status.usage.cpu_ns < first_ns + 2 * MILLISECOND))
        return false;
    return !has_library(pid) || (program.has_loader && !needs_libraries(link));
}
