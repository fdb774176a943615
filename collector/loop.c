#include "collector/loop.h"

#include "collector/events/stage.h"
#include "collector/output/claim.h"
#include "collector/output/rotation.h"
#include "collector/root.h"
#include "collector/scopes.h"
#include "collector/server.h"
#include "collector/sources/rings/members.h"
#include "collector/steps.h"
#include "collector/store/names.h"
#include "collector/store/unused_files.h"
#include "collector/system/poller.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>

/* For so long after the first process's end, all that is left of it may be killed. Or it has left a daemon.
 */
#define AFTERMATH_NS (5 * SECOND)

/* For a fork to make itself known. */
#define FORK_NS (100 * MILLISECOND)

static uint64_t paused_since_ns, sealed_until_ns;
static bool is_warned;
static bool was_alone; /* Nothing has run since the first process's end was written. */

static void on_terminate(int fd)
{
    is_warned = read(fd, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0;
    poller_again(fd);
}

/* SIGKILL may follow. A blocked signal waits to be read though it is ignored, as our children need it to be.
 */
void loop_heed_sigterm(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd >= 0)
        poller_add(fd, on_terminate);
}

static void flush(bool seals)
{
    struct error unheard; /* The file will lack its end, and the report says so. */
    array_each(output, &outputs)
        if (seals && !(*output)->scope.process)
            output_seal(*output);
        else
            output_flush(*output, &unheard);
}

static void note_pause(void)
{
    uint64_t now_ns = recording_now();
    if (recording.modes != recording.settings.modes)
        note_count(NULL, NOTE_PAUSED, now_ns - paused_since_ns);
    paused_since_ns = now_ns;
}

static void set_paused(bool paused)
{
    note_pause();
    recording.was_paused |= paused;
    recording.arena->modes = recording.modes = paused ? 0 : recording.settings.modes;
    array_each(process, &processes)
        if ((*process)->shared)
            process_set_modes(*process, recording.modes | (*process)->scope_modes);
}

/* Leaves only a flush to make the file as whole as it can be. A sealed one must stay so meanwhile. */
static void write_all(bool rotates, bool is_sealed)
{
    note_pause();
    step_close_slice(true);
    if (rotates)
        step_rotate();
    if (!is_sealed)
        flush(false);
    while (!names_poll(true)) {
        step_sleep(100 * MILLISECOND);
        poller_dispatch(false);
        step_poll();
    }
    rotation_finish_file();
}

static bool asked(unsigned requests, enum control_request request)
{
    return requests >> request & 1;
}

/* While the first process waits, its hold on the shared memory hides whether a fork has one too. What cannot
 * be taken back is therefore done only after a while. */
static bool seems_over(void)
{
    if (!root_waits() || !step_has_last_word())
        return false;
    for (uint64_t limit_ns = recording_now() + FORK_NS; !processes_remain() && recording_now() < limit_ns;) {
        step_sleep(10 * MILLISECOND);
        step_poll();
    }
    return !processes_remain();
}

/* Ends the file for now, and lets the first process go. */
static void seal_after_root(void)
{
    if (seems_over())
        step_finish();
    flush(true);
    claim_save_brief();
    sealed_until_ns = recording_now() + AFTERMATH_NS;
    was_alone = !processes.count;
    root_release();
}

/* Ends those that have said that they are about to, as PID 1 does before its container goes. */
static void end_announced(void)
{
    array_each(process, &processes)
        if ((*process)->shared && (*process)->shared->ending != ENDING_RUNNING)
            process_mark_dead(*process);
    step_poll();
}

static void finish(void)
{
    step_finish();
    while (outputs.count)
        output_close(outputs.items[0]);
    if (!was_alone)
        claim_save_brief();
    root_release();
    array_each(process, &processes) /* They run on. */
        if ((*process)->shared)
            (*process)->shared->modes = 0;
    recording.arena->modes = 0;
}

void loop_run(void)
{
    uint64_t end_ns =
        recording.settings.duration_ns ? recording_now() + recording.settings.duration_ns : UINT64_MAX;
    for (bool is_last = false; !is_last;) {
        poller_dispatch(false);
        unsigned requests = server_take_requests();
        if (requests) { /* Whoever asks may have just seen a process end. */
            poller_dispatch(true);
            processes_look_for_ends();
        }
        bool is_busy = step_poll();
        scopes_tend();
        bool root_ends = !sealed_until_ns && root_has_ended();
        /* Everything in a container ends with its PID 1. */
        recording.is_over |= asked(requests, CONTROL_FINISH) ||
                             (root_ends && recording.shared.root_pid == 1) || recording_now() >= end_ns;
        if (recording.is_over)
            end_announced();
        if (asked(requests, CONTROL_START) || asked(requests, CONTROL_STOP))
            set_paused(asked(requests, CONTROL_STOP));
        was_alone &= !processes.count;
        bool goes_on = processes_remain();
        if (outputs.count && (goes_on || root_ends))
            claim_tend(outputs.items[0]);

        uint64_t now_ns = recording_now();
        is_last = recording.is_over |= !members_remain();
        bool rotates = !is_last && goes_on && now_ns >= rotation_due_ns();
        bool is_sealed = now_ns < sealed_until_ns, is_slice_due = now_ns >= step_slice_due_ns();
        if (is_last || requests || is_warned || rotates || root_ends || (is_sealed && is_slice_due)) {
            is_warned = false;
            if (!(is_last && was_alone))
                write_all(rotates, is_sealed);
            if (asked(requests, CONTROL_CLOSE_UNUSED))
                unused_files_close();
            if (is_last)
                finish();
            else if (root_ends)
                seal_after_root();
            else
                flush(is_sealed);
            server_answer();
        } else if (is_slice_due) {
            step_close_slice(false);
            unused_files_review();
            names_poll(false);
            flush(false);
        } else {
            uint64_t due_ns = goes_on ? MIN(rotation_due_ns(), claim_due_ns()) : UINT64_MAX;
            due_ns = MIN(due_ns, end_ns);
            step_sleep(is_busy ? 0 : (int64_t)(MIN(step_slice_due_ns(), due_ns) - now_ns));
        }
    }
}
