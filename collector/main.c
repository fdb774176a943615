/* main.c: ringprof-collector PID NAME KIND. Started by launch_collector(), it records until the last
 * process has gone. */
#include "collector/events/stage.h"
#include "collector/loop.h"
#include "collector/output/claim.h"
#include "collector/output/file.h"
#include "collector/output/rotation.h"
#include "collector/root.h"
#include "collector/scopes.h"
#include "collector/server.h"
#include "collector/sources/attached/choice.h"
#include "collector/sources/faults/faults.h"
#include "collector/sources/rings/members.h"
#include "collector/sources/rings/perf.h"
#include "collector/store/cells.h"
#include "collector/system/poller.h"
#include "common/protocol/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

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
        if (!output_flush(output_open(fd, recording.settings.modes), err)) {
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
    if (kind == LAUNCH_FOR_ATTACH && !choice_make(&root, &program, &settings, err))
        return LAUNCH_REFUSED;
    for (const struct stage *const *stage = stages; *stage; stage++)
        if ((*stage)->start && !(*stage)->start(&settings, argv[0], err))
            return LAUNCH_REFUSED;
    struct error shortage;
    bool has_arena = recording_start(&settings, root, &shortage);
    if (settings.modes & MODES_SAMPLED && recording.why_no_timer && kind != LAUNCH_FOR_ATTACH) {
        error_set(
            err,
            "cannot sample time on this kernel: %s, so a CPU timer would make calls such as poll() fail "
            "with EINTR (--clock process, or RINGPROF_CLOCK=process, accepts that)",
            recording.why_no_timer);
        return LAUNCH_REFUSED;
    }
    enum launch_outcome outcome =
        kind == LAUNCH_FOR_SCOPES ? LAUNCH_RECORDING
                                  : open_output(kind, root, program, answer->text, sizeof answer->text, err);
    if (outcome != LAUNCH_RECORDING)
        return outcome;

    if (outputs.count && claim_due_ns() == UINT64_MAX)
        rotation_start(answer->text, outputs.items[0]);
    if (kind == LAUNCH_FOR_PRELOAD)
        root_expect_exit_wait();
    scopes_start(argv[0]);
    stacks_start();
    cells_start();
    poller_start();
    loop_heed_sigterm();
    members_start(root, program);
    if (!has_arena || !server_start(&shortage))
        note_text(NULL, "%s", shortage.message);
    if (kind == LAUNCH_FOR_ATTACH)
        choice_attach();
    else
        faults_follow(root);
    snprintf(answer->session, sizeof answer->session, "%s.%s.%d.%d", recording.name, recording.token,
             getpid(), recording.arena_fd);
    return LAUNCH_RECORDING;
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
    if (atoi(argv[3]) != LAUNCH_FOR_ATTACH)
        perf_start(recording.settings.modes);
    loop_run();
    return 0;
}
