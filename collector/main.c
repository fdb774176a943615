/* main.c: ringprof-collector PID NAME KIND. Started by launch_collector(), it records until the last
 * process has gone. */
#include "collector/cells.h"
#include "collector/monitors/monitors.h"
#include "collector/output/claim.h"
#include "collector/output/file.h"
#include "collector/output/notes.h"
#include "collector/output/rotation.h"
#include "collector/output/sink.h"
#include "collector/output/slice.h"
#include "collector/scopes/scopes.h"
#include "collector/store/names.h"
#include "collector/timers/clock.h"
#include "collector/timers/timers.h"
#include "collector/waiting/wall.h"
#include "collector/watch/holdings.h"
#include "collector/watch/members.h"
#include "collector/watch/perf.h"
#include "collector/watch/root.h"
#include "collector/watch/server.h"
#include "collector/watch/waiter.h"
#include "common/protocol/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

/* For so long after the first process's end, all that is left of it may be killed. Or it has left a daemon.
 */
#define AFTERMATH_NS (5 * SECOND)

/* For a fork to make itself known. */
#define FORK_NS (100 * MILLISECOND)

static uint64_t paused_since_ns, sealed_until_ns;
static bool is_paused, is_warned;
static bool was_alone; /* Nothing has run since the first process's end was written. */

static void on_terminate(int fd)
{
    is_warned = read(fd, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0;
    waiter_again(fd);
}

/* SIGKILL may follow. A blocked signal waits to be read though it is ignored, as our children need it to be.
 */
static void heed_sigterm(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd >= 0)
        waiter_add(fd, on_terminate);
}

static void detach(void)
{
    for (int fd = 0; fd < LAUNCH_ANSWER_FD; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);

    /* The soft limits were meant for the program. */
    static const int resources[] = { RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_NPROC };
    struct rlimit limit;
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static enum launch_outcome open_output(enum launch_kind kind, pid_t root, const char *program, char *text,
                                       size_t size, struct error *err)
{
    char *path = file_expand_path(recording.settings.output, program, root, err);
    enum launch_outcome outcome = LAUNCH_REFUSED;
    int fd = path ? (kind == LAUNCH_FOR_PRELOAD ? claim_open : file_create)(path, &outcome, err) : -1;
    if (fd >= 0) {
        snprintf(text, size, "%s", path);
        /* If the disk is full, there is no better place to say so than here. */
        if (!sink_flush(sink_open(fd, recording.settings.modes), err)) {
            error_prefix(err, path);
            if (claim_due_ns() == UINT64_MAX)
                file_discard(fd, path);
            outcome = LAUNCH_FAILED;
        }
    }
    free(path);
    return outcome;
}

static enum launch_outcome start(char **argv, struct launch_answer *answer, struct error *err)
{
    pid_t root = atoi(argv[1]);
    const char *program = argv[2];
    enum launch_kind kind = atoi(argv[3]);
    struct settings settings;
    if (!settings_from_environment(&settings, err))
        return LAUNCH_REFUSED;
    if (kind == LAUNCH_FOR_SCOPES)
        settings = (struct settings){ .rate_hz = settings.rate_hz,
                                      .clock = settings.clock,
                                      .children = true,
                                      .sample_bytes = settings.sample_bytes,
                                      .timers = settings.timers };
    if (!monitors_start(settings.monitors, argv[0], err))
        return LAUNCH_REFUSED;
    struct error shortage;
    bool has_arena = recording_start(&settings, root, &shortage);
    enum launch_outcome outcome =
        kind == LAUNCH_FOR_SCOPES ? LAUNCH_RECORDING
                                  : open_output(kind, root, program, answer->text, sizeof answer->text, err);
    if (outcome != LAUNCH_RECORDING)
        return outcome;

    if (sinks.count && claim_due_ns() == UINT64_MAX)
        rotation_start(answer->text, sinks.items[0]);
    if (kind == LAUNCH_FOR_PRELOAD)
        root_expect_departure();
    scopes_start(argv[0]);
    stacks_start();
    cells_start();
    waiter_start();
    heed_sigterm();
    members_start(root, program);
    if (!has_arena || !server_start(&shortage))
        note_text(NULL, "%s", shortage.message);
    snprintf(answer->session, sizeof answer->session, "%s.%s.%d.%d", recording.name, recording.token,
             getpid(), recording.arena_fd);
    is_paused = settings.paused;
    return LAUNCH_RECORDING;
}

static void flush(bool seals)
{
    struct error unheard; /* The file will lack its end, and the report says so. */
    array_each(sink, &sinks)
        if (seals && !(*sink)->scope.process)
            sink_seal(*sink);
        else
            sink_flush(*sink, &unheard);
}

static void note_pause(void)
{
    uint64_t now_ns = recording_now();
    if (is_paused)
        note_count(NULL, NOTE_PAUSED, now_ns - paused_since_ns);
    paused_since_ns = now_ns;
}

static void set_paused(bool paused)
{
    note_pause();
    is_paused = paused;
    recording.was_paused |= paused;
    members_set_modes(paused ? 0 : recording.settings.modes);
}

/* Leaves only a flush to make the file as whole as it can be. A sealed one must stay so meanwhile. */
static void write_all(bool rotates, bool is_sealed)
{
    note_pause();
    slice_close(true);
    if (rotates)
        rotation_begin_file();
    if (!is_sealed)
        flush(false);
    while (!names_poll(true)) {
        wall_sleep(100 * MILLISECOND);
        waiter_dispatch(false);
        members_poll();
    }
    rotation_finish_file();
}

static bool asked(unsigned requests, enum control_request request)
{
    return requests >> request & 1;
}

/* Monitors want to know when heap events came, and a look at a blocked thread which timer it is in. */
static int64_t limit_sleep(int64_t ns)
{
    uint32_t modes = recording.settings.modes;
    return monitors_are_fed || (modes & MODE_WALL && modes & MODE_TIMERS && !is_paused) ? MIN(ns, MILLISECOND)
                                                                                        : ns;
}

static void finish_analyses(void)
{
    static bool is_done;
    if (is_done)
        return;
    is_done = true;
    timers_finish();
    monitors_finish();
}

/* While the first process waits, its hold on the shared memory hides whether a fork has one too. What cannot
 * be taken back is therefore done only after a while. */
static bool seems_over(void)
{
    if (!root_waits() || !(monitors_are_fed || recording.settings.timers))
        return false;
    for (uint64_t limit_ns = recording_now() + FORK_NS;
         !root_has_survivors() && recording_now() < limit_ns;) {
        wall_sleep(10 * MILLISECOND);
        members_poll();
    }
    return !root_has_survivors();
}

/* Ends the file for now, and lets the first process go. */
static void seal_after_root(void)
{
    if (seems_over())
        finish_analyses();
    flush(true);
    claim_save_brief();
    sealed_until_ns = recording_now() + AFTERMATH_NS;
    was_alone = !processes.count;
    root_release();
}

static void finish(void)
{
    finish_analyses();
    while (sinks.count)
        sink_close(sinks.items[0]);
    if (!was_alone)
        claim_save_brief();
    root_release();
}

static void run(void)
{
    for (bool is_last = false; !is_last;) {
        waiter_dispatch(false);
        unsigned requests = server_take_requests();
        if (requests) /* Whoever asks may have just seen a process end. */
            waiter_dispatch(true);
        timer_clock_mark();
        monitors_mark();
        bool is_busy = members_poll() > recording.shared.hook_words / 4;
        scopes_tend();
        monitors_tend();
        bool root_ends = !sealed_until_ns && root_has_ended();
        /* Everything in a container ends with its PID 1. */
        bool all_end = asked(requests, CONTROL_FINISH) || (root_ends && recording.shared.root_pid == 1);
        if (all_end)
            members_end_announced();
        if (asked(requests, CONTROL_START) || asked(requests, CONTROL_STOP))
            set_paused(asked(requests, CONTROL_STOP));
        was_alone &= !processes.count;
        bool goes_on = root_has_survivors();
        if (sinks.count && (goes_on || root_ends))
            claim_tend(sinks.items[0]);

        uint64_t now_ns = recording_now();
        is_last = all_end || !members_remain();
        bool rotates = !is_last && goes_on && now_ns >= rotation_due_ns();
        bool is_sealed = now_ns < sealed_until_ns, is_slice_due = now_ns >= slice_due_ns();
        if (is_last || requests || is_warned || rotates || root_ends || (is_sealed && is_slice_due)) {
            is_warned = false;
            if (!(is_last && was_alone))
                write_all(rotates, is_sealed);
            if (asked(requests, CONTROL_CLOSE_UNUSED))
                holdings_give_up();
            if (is_last)
                finish();
            else if (root_ends)
                seal_after_root();
            else
                flush(is_sealed);
            server_answer();
        } else if (is_slice_due) {
            slice_close(false);
            holdings_review();
            names_poll(false);
            flush(false);
        } else {
            uint64_t due_ns = goes_on ? MIN(rotation_due_ns(), claim_due_ns()) : UINT64_MAX;
            wall_sleep(is_busy ? 0 : limit_sleep((int64_t)(MIN(slice_due_ns(), due_ns) - now_ns)));
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 4 || fcntl(LAUNCH_ANSWER_FD, F_GETFD) < 0) {
        fputs("ringprof-collector is started by libringprof.so and by `ringprof record`\n", stderr);
        return 2;
    }
    detach();
    static struct launch_answer answer;
    struct error err;
    answer.outcome = start(argv, &answer, &err);
    if (answer.outcome != LAUNCH_RECORDING)
        snprintf(answer.text, sizeof answer.text, "%s", err.message);
    bool is_heard = write(LAUNCH_ANSWER_FD, &answer, sizeof answer) == sizeof answer;
    close(LAUNCH_ANSWER_FD);
    if (answer.outcome != LAUNCH_RECORDING || !is_heard || chdir("/") != 0)
        return 1;
    perf_start(recording.settings.modes);
    run();
    return 0;
}
