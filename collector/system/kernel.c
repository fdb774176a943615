#include "collector/system/kernel.h"

#include "common/protocol/filter.h"

#include "common/base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

/* 0 under gVisor, which reports 1 ns. */
static int64_t real_tick_ns(void)
{
    struct timespec tick = { 0 };
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec >= MILLISECOND / 10 ? tick.tv_nsec : 0;
}

int64_t kernel_tick_ns(void)
{
    return real_tick_ns() ?: 10 * MILLISECOND; /* The step of gVisor's CPU clocks. */
}

static bool has_option(const char *before, const char *release, const char *after)
{
    char line[256];
    snprintf(line, sizeof line, "%s%s%s", before, release, after);
    FILE *options = fopen(line, "re");
    bool found = false;
    while (options && !found && fgets(line, sizeof line, options))
        found = strcmp(line, "CONFIG_POSIX_CPU_TIMERS_TASK_WORK=y\n") == 0;
    if (options)
        fclose(options);
    return found;
}

/* Whether CPU timers fire on the way back to user code, and not in the tick's interrupt. A distribution may
 * have added that to an older kernel. */
static bool defers_timers(void)
{
    struct utsname system;
    uname(&system);
    return strverscmp(system.release, BY_PROCESSOR("5.10", "5.16")) >= 0 ||
           has_option("/lib/modules/", system.release, "/config") ||
           has_option("/boot/config-", system.release, "");
}

/* Such a processor adds up user time as it enters the kernel, so a tick there may find a timer on it due. */
static bool has_tickless_processors(void)
{
    char text[4096];
    if (text_read("/sys/devices/system/cpu/nohz_full", text, sizeof text))
        return strpbrk(text, "0123456789");
    return text_read("/proc/cmdline", text, sizeof text) && strstr(text, "nohz_full=");
}

enum safe_timer kernel_safe_timer(const char **why_none)
{
    *why_none = NULL;
    if (!real_tick_ns())
        *why_none = "it has no tick, as under gVisor";
    else if (defers_timers())
        return SAFE_TIMER_ANY;
    else if (has_tickless_processors())
        *why_none = "it is older than " BY_PROCESSOR("5.10", "5.16") " and was started with nohz_full";
    return *why_none ? SAFE_TIMER_NONE : SAFE_TIMER_USER;
}

bool kernel_signals_running_thread(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.4") >= 0;
}

uint64_t kernel_pid_namespace(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/ns/pid", getpid());
    struct stat own, again;
    return stat("/proc/self/ns/pid", &own) == 0 && (stat(path, &again) != 0 || again.st_ino == own.st_ino)
               ? own.st_ino
               : 0;
}

int kernel_memory_file(const char *name, bool is_mapped)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 || errno != ENOSYS)
        return fd;
    /* The others would take the room that the mapped one counts on. */
    const char *folders[] = { is_mapped ? "/dev/shm" : NULL, getenv("TMPDIR"), "/tmp", "/dev/shm" };
    for (size_t i = 0; i < COUNT_OF(folders) && fd < 0; i++) {
        char path[PATH_MAX];
        if (!folders[i] || *folders[i] != '/')
            continue;
        snprintf(path, sizeof path, "%s/memfd:%s.XXXXXX", folders[i], name);
        if ((fd = mkostemp(path, O_CLOEXEC)) >= 0)
            unlink(path);
    }
    return fd;
}

bool kernel_seal(int fd, int seals)
{
    return fcntl(fd, F_ADD_SEALS, seals) == 0 || errno == EINVAL || errno == EPERM;
}

uint64_t kernel_room_for(int fd)
{
    struct statvfs system;
    /* A memfd's has no size. Half is left to others. */
    return fstatvfs(fd, &system) == 0 && system.f_blocks ? system.f_bavail * system.f_frsize / 2 : UINT64_MAX;
}

bool kernel_random(void *bytes, size_t size)
{
    if (getrandom(bytes, size, 0) == (ssize_t)size)
        return true;
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, bytes, size) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    return is_read;
}

int kernel_ptrace_scope(void)
{
    char scope[8];
    text_read("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return atoi(scope);
}

const char *kernel_explain_perf(int failure)
{
    static _Thread_local char reason[128];
    char level[16];
    text_read("/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
    /* The kernel's own refusal is EACCES. */
    if (failure == EACCES && atoi(level) > 2)
        snprintf(reason, sizeof reason, "perf_event_open was refused (kernel.perf_event_paranoid is %d)",
                 atoi(level));
    else if ((failure == EPERM || failure == EACCES || failure == ENOSYS) && filter_is_installed())
        return PERF_IS_FILTERED;
    else
        snprintf(reason, sizeof reason, "perf_event_open failed (%s)", strerror(failure));
    return reason;
}
