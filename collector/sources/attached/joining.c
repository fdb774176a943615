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

enum sight { SEEN_NOTHING, SEEN_LIBRARY, SEEN_MUSL, SEEN_NO_LIBRARY };

static enum sight look_at_maps(pid_t pid)
{
    FILE *maps = proc_open(pid, pid, "maps");
    enum sight sight = SEEN_NOTHING;
    for (struct proc_mapping mapping; maps && sight != SEEN_MUSL && proc_next_mapping(maps, &mapping);) {
        const char *path = mapping.path ?: "";
        if (strstr(path, "/ld-musl-") || strstr(path, "musl/libc.so"))
            sight = SEEN_MUSL;
        else if (proc_maps_library(&mapping) || proc_maps_arena(&mapping))
            sight = SEEN_LIBRARY;
        else if (sight == SEEN_NOTHING)
            sight = SEEN_NO_LIBRARY;
    }
    if (maps)
        fclose(maps);
    return sight;
}

static bool asks_for_library(pid_t pid)
{
    FILE *file = proc_open(pid, pid, "environ");
    char *entry = NULL;
    bool asks = false;
    for (size_t size = 0; file && !asks && getdelim(&entry, &size, '\0', file) > 0;)
        asks = strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0 && strstr(entry, "libringprof");
    free(entry);
    if (file)
        fclose(file);
    return asks;
}

static bool is_ruled_out(pid_t pid, const struct proc_program *program, uint64_t used_ns, bool *will_join)
{
    enum {
        LONGEST_LOADING_NS = 100 * MILLISECOND
    }; /* Of CPU time, until the preloaded libraries are mapped. */
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, path, sizeof path - 1) < 0)
        return false;
    /* The loader has no loader either, when it is run as a command. */
    if (!program->has_loader && strncmp(basename(path), "ld-", 3) != 0 &&
        strcmp(basename(path), "ld.so") != 0)
        return true;
    if (used_ns == UINT64_MAX) /* Most programs have joined by the second look. */
        return false;
    enum sight sight = look_at_maps(pid);
    *will_join = sight == SEEN_LIBRARY && (!program->has_loader || needs_libraries(link));
    return sight == SEEN_MUSL || (sight == SEEN_LIBRARY && !*will_join) ||
           (sight == SEEN_NO_LIBRARY && (used_ns > LONGEST_LOADING_NS || !asks_for_library(pid)));
}

/* All that is read must be of one program, which has been set up. */
bool joining_is_ruled_out(pid_t pid, struct loading *loading)
{
    struct proc_status status;
    struct proc_program program, after;
    if (!proc_program(pid, &program))
        return false;
    bool is_new = loading->program != program.hash;
    if ((!is_new && loading->will_join) || !proc_status(pid, &status) || status.is_fork ||
        !status.has_program)
        return false;
    if (is_new)
        *loading = (struct loading){ program.hash, status.usage.cpu_ns, false };
    return is_ruled_out(pid, &program, is_new ? UINT64_MAX : status.usage.cpu_ns - loading->cpu_ns,
                        &loading->will_join) &&
           proc_program(pid, &after) && after.hash == program.hash;
}
