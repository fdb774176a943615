/* main.c: ringprof-collector PID NAME [scopes]. Started by launch_collector(), it records until the last
 * process has gone. */
#include "collector/catalog/names.h"
#include "collector/cells.h"
#include "collector/monitors/monitors.h"
#include "collector/output/file.h"
#include "collector/output/notes.h"
#include "collector/output/rotation.h"
#include "collector/output/sink.h"
#include "collector/output/slice.h"
#include "collector/scopes/scopes.h"
#include "collector/shared/launch.h"
#include "collector/timers/clock.h"
#include "collector/timers/timers.h"
#include "collector/waiting/wall.h"
#include "collector/watch/holdings.h"
#include "collector/watch/members.h"
#include "collector/watch/perf.h"
#include "collector/watch/server.h"
#include "collector/watch/waiter.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

/* A service manager ends the program and us at the same moment. The program gets this long to go first. */
#define GRACE_NS (10 * SECOND)

static volatile sig_atomic_t is_terminated;
static uint64_t paused_since_ns;
static bool is_paused;

static void on_terminate(int number)
{
    (void)number;
    is_terminated = true;
}

static void detach(void)
{
    for (int fd = 0; fd < LAUNCH_ANSWER_FD; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, on_terminate);
    sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);

    /* The soft limits were meant for the program. */
    static const int resources[] = { RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU, RLIMIT_NPROC };
    struct rlimit limit;
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static enum launch_outcome open_output(pid_t root, const char *program, char *text, size_t size,
                                       struct error *err)
{
    char *path = file_expand_path(recording.settings.output, program, root, err);
    enum launch_outcome outcome = LAUNCH_REFUSED;
    int fd = path ? file_create(path, &outcome, err) : -1;
    if (fd >= 0) {
        snprintf(text, size, "%s", path);
        /* If the disk is full, there is no better place to say so than here. */
        if (!sink_flush(sink_open(fd, recording.settings.modes), err)) {
            error_prefix(err, path);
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
    struct settings settings;
    if (!settings_from_environment(&settings, err))
        return LAUNCH_REFUSED;
    if (argv[3])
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
        argv[3] ? LAUNCH_RECORDING : open_output(root, program, answer->text, sizeof answer->text, err);
    if (outcome != LAUNCH_RECORDING)
        return outcome;

    if (sinks.count)
        rotation_start(answer->text, sinks.items[0]);
    scopes_start(argv[0]);
    stacks_start();
    cells_start();
    waiter_start();
    members_start(root, program);
    if (!has_arena || !server_start(&shortage))
        note_text(NULL, "%s", shortage.message);
    snprintf(answer->session, sizeof answer->session, "%s.%s.%d.%d", recording.name, recording.token,
             getpid(), recording.arena_fd);
    is_paused = settings.paused;
    return LAUNCH_RECORDING;
}

static void flush(void)
{
    struct error unheard; /* The file will lack its end, and the report says so. */
    array_each(sink, &sinks)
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

/* Makes the file as whole as it can be at this moment. */
static void write_all(bool rotates)
{
    note_pause();
    slice_close(true);
    if (rotates)
        rotation_begin_file();
    flush();
    while (!names_poll(true)) {
        wall_sleep(100 * MILLISECOND);
        waiter_dispatch(false);
        members_poll();
    }
    flush();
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

static void run(void)
{
    uint64_t deadline_ns = UINT64_MAX;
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
        if (asked(requests, CONTROL_FINISH))
            members_end_announced();
        if (asked(requests, CONTROL_START) || asked(requests, CONTROL_STOP))
            set_paused(asked(requests, CONTROL_STOP));

        uint64_t now_ns = recording_now();
        bool is_warned = is_terminated && deadline_ns == UINT64_MAX;
        if (is_warned)
            deadline_ns = now_ns + GRACE_NS;
        is_last = asked(requests, CONTROL_FINISH) || now_ns > deadline_ns || !members_remain();
        bool rotates = !is_last && now_ns >= rotation_due_ns();
        if (is_last || requests || is_warned || rotates) {
            write_all(rotates);
            if (asked(requests, CONTROL_CLOSE_UNUSED))
                holdings_give_up();
            if (is_last) {
                timers_finish();
                monitors_finish();
            }
            while (is_last && sinks.count)
                sink_close(sinks.items[0]);
            server_answer();
        } else if (now_ns >= slice_due_ns()) {
            slice_close(false);
            holdings_review();
            names_poll(false);
            flush();
        } else {
            wall_sleep(is_busy ? 0 : limit_sleep((int64_t)(MIN(slice_due_ns(), rotation_due_ns()) - now_ns)));
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || fcntl(LAUNCH_ANSWER_FD, F_GETFD) < 0) {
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
