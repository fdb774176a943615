#include "collector/system/proc.h"

#include "collector/system/recording.h"
#include "common/protocol/rank.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

bool proc_is_ours(void)
{
    static int answer;
    char self[16] = "";
    if (!answer)
        answer = readlink("/proc/self", self, sizeof self - 1) > 0 && atoi(self) == getpid() ? 1 : -1;
    return answer > 0;
}

size_t proc_read(char *text, size_t size, const char *format, ...)
{
    char path[96] = "/proc/";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + strlen(path), sizeof path - strlen(path), format, arguments);
    va_end(arguments);
    return proc_is_ours() ? text_read(path, text, size) : 0;
}

uint32_t proc_rank(pid_t pid)
{
    static char text[256 << 10];
    ARRAY(char *) entries = { 0 };
    size_t size = proc_read(text, sizeof text, "%d/environ", pid);
    for (char *entry = text; entry < text + size; entry += strlen(entry) + 1)
        array_push(&entries, entry);
    array_push(&entries, NULL);
    uint32_t rank = rank_find(entries.items);
    array_free(&entries);
    return rank;
}

bool proc_status(pid_t pid, struct proc_status *status)
{
    /* The numbers of the fields in proc(5). */
    enum {
        PARENT = 4,
        FLAGS = 9,
        MINOR_FAULTS,
        MAJOR_FAULTS = 12,
        USER = 14,
        SYSTEM,
        CHILD_USER,
        CHILD_SYSTEM,
        THREADS = 20,
        RESIDENT = 24,
        CODE_START = 26,
        EXIT_CODE = 52
    };
    enum { FLAG_FORK_NO_EXEC = 0x40 };
    char text[1024], *rest;
    if (!proc_read(text, sizeof text, "%d/stat", pid) || !(rest = strrchr(text, ')')) || strlen(rest) < 4)
        return false;
    char state = rest[2];
    *rest = '\0';
    rest += 3;
    uint64_t fields[EXIT_CODE + 1] = { 0 };
    for (int i = PARENT; i <= EXIT_CODE; i++)
        fields[i] = strtoull(rest, &rest, 10);

    uint64_t unit_ns = SECOND / sysconf(_SC_CLK_TCK);
    clockid_t clock;
    uint64_t exact_ns = clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
    *status = (struct proc_status){
        .state = state,
        .parent = (pid_t)fields[PARENT],
        .threads = fields[THREADS],
        .is_fork = fields[FLAGS] & FLAG_FORK_NO_EXEC,
        .has_program = fields[CODE_START] > 1,
        .wait_status = (int)fields[EXIT_CODE],
        .resident_bytes = fields[RESIDENT] * sysconf(_SC_PAGESIZE),
        .usage = { .cpu_ns = exact_ns ? exact_ns : (fields[USER] + fields[SYSTEM]) * unit_ns,
                   .system_ns = fields[SYSTEM] * unit_ns,
                   .children_ns = (fields[CHILD_USER] + fields[CHILD_SYSTEM]) * unit_ns,
                   .faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS] },
    };
    snprintf(status->name, sizeof status->name, "%s", strchrnul(text, '(') + 1);
    return true;
}

/* For when no descriptor is left. A folder has two links, and one more for each thread. */
static bool has_only_a_dead_thread(pid_t pid)
{
    char program[32], threads[32], first;
    struct stat status;
    snprintf(program, sizeof program, "/proc/%d/exe", pid);
    snprintf(threads, sizeof threads, "/proc/%d/task", pid);
    return proc_is_ours() && readlink(program, &first, 1) < 0 && errno == ENOENT &&
           stat(threads, &status) == 0 && status.st_nlink <= 3;
}

bool proc_has_ended(pid_t pid)
{
    struct proc_status status;
    if (proc_status(pid, &status))
        return status.state == 'Z' && status.threads <= 1;
    return (kill(pid, 0) != 0 && errno == ESRCH) || has_only_a_dead_thread(pid);
}

FILE *proc_open(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return fopen(path, "re");
}

bool proc_next_mapping(FILE *maps, struct proc_mapping *mapping)
{
    while (fgets(mapping->line, sizeof mapping->line, maps)) {
        char *at;
        mapping->start = strtoull(mapping->line, &at, 16);
        if (*at != '-')
            continue;
        mapping->end = strtoull(at + 1, &at, 16);
        if (strlen(at) < sizeof " r-xp ")
            continue;
        mapping->is_readable = at[1] == 'r';
        mapping->is_writable = at[2] == 'w';
        mapping->is_code = at[3] == 'x';
        mapping->is_shared = at[4] == 's';
        mapping->offset = strtoull(at + 5, &at, 16);
        mapping->device = strtoul(at, &at, 16) << 20;
        mapping->device |= strtoul(at + (*at == ':'), &at, 16);
        mapping->inode = strtoull(at, &at, 10);
        at += strspn(at, " ");
        *strchrnul(at, '\n') = '\0';
        mapping->is_vdso = strcmp(at, "[vdso]") == 0;
        mapping->name = at;
        mapping->path = *at == '/' ? at : NULL;
        return true;
    }
    return false;
}

bool proc_maps_library(const struct proc_mapping *mapping)
{
    return mapping->path && fnmatch("libringprof*.so*", basename(mapping->path), 0) == 0;
}

bool proc_maps_arena(const struct proc_mapping *mapping)
{
    return mapping->path && strstr(mapping->path, "/memfd:ringprof");
}

bool proc_next_amount(FILE *smaps, const char *field, struct proc_amount *amount)
{
    char line[PATH_MAX + 128];
    size_t length = strlen(field);
    for (uint64_t start = 0, end = 0; smaps && fgets(line, sizeof line, smaps);) {
        char *at;
        uint64_t number = strtoull(line, &at, 16);
        if (*at == '-') {
            start = number;
            end = strtoull(at + 1, NULL, 16);
        } else if (strncmp(line, field, length) == 0) {
            *amount = (struct proc_amount){ start, end, 1024 * strtoull(line + length, NULL, 10) };
            return true;
        }
    }
    return false;
}

bool proc_exit_status(int pidfd, int *wait_status)
{
    /* struct pidfd_info, PIDFD_GET_INFO and PIDFD_INFO_EXIT, which older headers lack. */
    enum { WANT_EXIT = 1 << 3 };
    struct {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t exit_code;
    } info = { .mask = WANT_EXIT };
    if (ioctl(pidfd, _IOWR(0xff, 11, info), &info) != 0 || !(info.mask & WANT_EXIT))
        return false;
    *wait_status = info.exit_code;
    return true;
}

/* The last number on the line, or 0. */
static pid_t last_number(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    const char *last = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;
    return last ? atoi(last) : 0;
}

bool proc_family(pid_t tid, struct proc_family *family)
{
    char text[4096];
    if (!proc_read(text, sizeof text, "%d/status", tid))
        return false;
    *family = (struct proc_family){ last_number(text, "\nTgid:"), last_number(text, "\nPPid:"),
                                    last_number(text, "\nNSpid:") };
    return family->process;
}

static pid_t innermost_pid(pid_t pid)
{
    struct proc_family family;
    return proc_family(pid, &family) ? family.inner : 0;
}

static void add_id(int id, int folder, void *ids)
{
    (void)folder;
    array_push((pid_list *)ids, id);
}

void proc_list(pid_list *ids, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, pid ? "/proc/%d/task" : "/proc", pid);
    ids->count = 0;
    folder_visit_numbers(path, add_id, ids);
}

bool proc_program(pid_t pid, struct proc_program *program)
{
    uint64_t pairs[64][2] = { 0 };
    size_t count = proc_read((char *)pairs, sizeof pairs, "%d/auxv", pid) / sizeof *pairs;
    *program = (struct proc_program){ .tid = pid };
    static pid_list tids;
    int failure = errno;
    if (!count)
        proc_list(&tids, pid);
    for (size_t i = 1; !count && i < tids.count; i++)
        count =
            proc_read((char *)pairs, sizeof pairs, "%d/auxv", program->tid = tids.items[i]) / sizeof *pairs;
    errno = failure;
    for (size_t i = 0; i < count; i++) {
        program->hash = program->hash * 0x9e3779b97f4a7c15 + pairs[i][1];
        program->entry = pairs[i][0] == AT_ENTRY ? pairs[i][1] : program->entry;
        program->has_loader |= pairs[i][0] == AT_BASE && pairs[i][1];
    }
    return program->entry;
}

bool proc_translates_threads(void)
{
    return innermost_pid(getpid());
}

/* No fork inherits a slot, so that tells which process it is. */
static bool has_slot(pid_t pid, uint64_t offset)
{
    FILE *maps = proc_open(pid, pid, "maps");
    bool found = false;
    for (struct proc_mapping mapping; maps && !found && proc_next_mapping(maps, &mapping);)
        found = mapping.offset == offset && mapping.path && strstr(mapping.path, recording.name);
    if (maps)
        fclose(maps);
    return found;
}

pid_t proc_translate(uint64_t pid_namespace, pid_t pid, uint64_t slot_offset)
{
    bool is_named = pid_namespace != NAMESPACE_UNKNOWN;
    DIR *folder = opendir("/proc");
    pid_t found = 0;
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        char path[32];
        struct stat namespace;
        pid_t candidate = atoi(entry->d_name);
        snprintf(path, sizeof path, "%d/ns/pid", candidate);
        if (!candidate || fstatat(dirfd(folder), path, &namespace, 0) != 0 ||
            (is_named ? namespace.st_ino != pid_namespace
                      : namespace.st_ino == recording.shared.pid_namespace))
            continue;
        pid_t innermost = innermost_pid(candidate);
        if ((!innermost || innermost == pid) && ((innermost && is_named) || has_slot(candidate, slot_offset)))
            found = candidate;
    }
    if (folder)
        closedir(folder);
    return found;
}

pid_t proc_translate_thread(pid_t pid, pid_t tid)
{
    static pid_t latest; /* Threads start in order, so the next is most likely the first after this. */
    static pid_list tids;
    proc_list(&tids, pid);
    for (int pass = 0; pass < 2; pass++)
        array_each(candidate, &tids)
            if ((*candidate > latest) == !pass && innermost_pid(*candidate) == tid)
                return latest = *candidate;
    return 0;
}

uint64_t proc_peak_resident_bytes(pid_t pid)
{
    char text[4096];
    const char *line = proc_read(text, sizeof text, "%d/status", pid) ? strstr(text, "\nVmHWM:") : NULL;
    return line ? 1024 * strtoull(line + strlen("\nVmHWM:"), NULL, 10) : 0;
}

bool proc_shares_tmp(pid_t pid)
{
    char path[48];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/root/tmp", pid);
    return stat("/tmp", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}
