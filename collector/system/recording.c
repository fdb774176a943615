#include "collector/system/recording.h"

#include "collector/system/counter.h"
#include "collector/system/kernel.h"
#include "common/base/array.h"
#include "common/protocol/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

struct recording recording;

static void random_text(char *text, size_t length)
{
    uint8_t bytes[SESSION_TOKEN_LENGTH];
    if (!kernel_random(bytes, length))
        abort();
    for (size_t i = 0; i < length; i++)
        text[i] = "0123456789abcdef"[bytes[i] & 15];
}

static void derive_shared_settings(pid_t root)
{
    const struct settings *settings = &recording.settings;
    struct shared_settings *shared = &recording.shared;
    /* With no modes, scopes may ask for any. */
    bool is_busy = !settings->modes || settings->modes & MODE_TIMERS ||
                   (settings->modes & ~MODES_OUTSIDE && !settings->sample_bytes);
    /* A scope starts and stops its clocks thread by thread. */
    bool wants_process_clock = settings->clock == CLOCK_CHOICE_PROCESS && settings->modes & MODES_SAMPLED;
    *shared = (struct shared_settings){
        .modes = settings->modes,
        .root_pid = root,
        .collector_pid = getpid(),
        .pid_namespace = kernel_pid_namespace(),
        /* A little short, so as not to keep step with the tick or with the program's own round periods. */
        .period_ns = SECOND / settings->rate_hz * 9871 / 10000,
        .tick_ns = recording.tick_ns,
        .sample_bytes = settings->sample_bytes,
        .process_clock = wants_process_clock && kernel_signals_running_thread(),
        .has_counter = counter_start(),
        .children = settings->children,
        .arguments = settings->arguments,
        .hook_words = is_busy ? 65536 : 8192,
    };
    shared->accepts_eintr = wants_process_clock;
    shared->safe_timer = wants_process_clock ? SAFE_TIMER_ANY : kernel_safe_timer(&recording.why_no_timer);
    if (settings->clock == CLOCK_CHOICE_AUTO && SECOND / (int64_t)settings->rate_hz < recording.tick_ns)
        shared->perf_period_ns = shared->period_ns;
}

static bool resize_arena(int fd)
{
    /* The limit on file size holds for shared memory too. */
    struct shared_settings *shared = &recording.shared;
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t room = kernel_room_for(fd), most = MIN(limit.rlim_max, room);
    uint64_t slots = most > ARENA_HEADER_BYTES ? (most - ARENA_HEADER_BYTES) / slot_bytes(shared) : 0;
    shared->slot_count = MIN(slots, ARENA_MAX_SLOTS);

    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    int failure = ftruncate(fd, slot_offset(shared, shared->slot_count)) == 0 ? 0 : errno;
    setrlimit(RLIMIT_FSIZE, &limit);
    errno = slots ? failure : room < limit.rlim_max ? ENOSPC : EFBIG;
    return !errno;
}

static bool create_arena(struct error *err)
{
    char name[32];
    /* A child that looks for its parent's recording must not find one that writes no file. */
    snprintf(name, sizeof name, "ringprof%c%s", recording.settings.modes ? '-' : '.', recording.name);
    int fd = recording.arena_fd = kernel_memory_file(name, true);
    if (fd >= 0 && resize_arena(fd) && kernel_seal(fd, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) &&
        (recording.arena = mmap(NULL, ARENA_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) !=
            MAP_FAILED)
        return true;
    error_set(err, "nothing was recorded: cannot make shared memory: %s%s", strerror(errno),
              errno == EFBIG ? " (raise `ulimit -f` to a few megabytes)" : "");
    if (fd >= 0)
        close(fd);
    static struct arena private_arena;
    recording.arena = &private_arena;
    recording.arena_fd = -1;
    return false;
}

bool recording_start(const struct settings *settings, pid_t root, struct error *err)
{
    recording = (struct recording){ .settings = *settings,
                                    .rank = rank_find(environ),
                                    .start_ns = clock_ns(CLOCK_MONOTONIC),
                                    .start_unix_ns = clock_ns(CLOCK_REALTIME),
                                    .tick_ns = kernel_tick_ns(),
                                    .was_paused = settings->paused };
    random_text(recording.name, SESSION_NAME_LENGTH);
    random_text(recording.token, SESSION_TOKEN_LENGTH);
    derive_shared_settings(root);
    bool made = create_arena(err);

    struct arena *arena = recording.arena;
    snprintf(arena->version, sizeof arena->version, RINGPROF_VERSION);
    arena->settings = recording.shared;
    /* A whole ring for as many threads as can run at once, and some to spare. */
    arena->ring_budget = (int64_t)recording.shared.hook_words * (32 + 2 * get_nprocs());
    arena->modes = recording.modes = settings->paused ? 0 : settings->modes;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(&arena->collector_lives, &attributes) == 0)
        pthread_mutex_lock(&arena->collector_lives);
    return made;
}

int recording_reopen_arena(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", recording.arena_fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd
                   : fcntl(recording.arena_fd, F_DUPFD_CLOEXEC, 0); /* No /proc: its lock will not show. */
}

bool recording_has_members(void)
{
    return flock(recording.arena_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool recording_sleep(int64_t limit_ns)
{
    _Atomic uint32_t *doorbell = &recording.arena->doorbell;
    bool was_rung = limit_ns > 0 && atomic_exchange(doorbell, DOORBELL_SLEEPING) == DOORBELL_RUNG;
    if (limit_ns > 0 && !was_rung)
        futex_wait(doorbell, DOORBELL_SLEEPING, limit_ns);
    return atomic_exchange(doorbell, DOORBELL_QUIET) == DOORBELL_RUNG || was_rung;
}
