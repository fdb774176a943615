#include "collector/sources/attached/survey.h"

#include "collector/outside/index.h"
#include "collector/sources/attached/copies.h"
#include "collector/sources/attached/tracee.h"
#include "collector/store/records.h"

#include <errno.h>
#include <sys/param.h>

enum {
    UNSURE_SCANS = 2,
    NEWS_GAP_NS = 5 * MILLISECOND, /* It may wait as long again, for another cause to wake. */
    MOST_NEWS = 1024,              /* Pids that are tried one by one. */
    REVIEW_GAP_NS = 50 * MILLISECOND,
    REVIEW_REST = 200,
    MAPS_GAP_NS = 250 * MILLISECOND, /* A library may have given way to another. */
    FIRST_CHECK_NS = MILLISECOND / 2,
    LONGEST_CHECK_GAP_NS = 250 * MILLISECOND,
};

static bool has_library = true; /* New programs may join. */
static uint64_t news_ns, review_ns;
static pid_t seen_pid, retried_pid; /* The ids up to these have been tried once, and twice. */

static pid_t last_pid(void)
{
    char text[128];
    return proc_read(text, sizeof text, "loadavg") && strrchr(text, ' ') ? atoi(strrchr(text, ' ')) : 0;
}

static void choose_method(struct process *process)
{
    static bool is_noted[2];
    struct subject *subject = subject_of(process);
    /* An interpreter's frames are not on the stack, and have changed by the time that a copy is read. */
    if (!subject->is_stopped && (interpreter_find(process->target) || !subject->clocks))
        subject->is_stopped = !tracee_obstacle(process->pid) || !tracee_obstacle(process->target->tid);
    if ((subject->is_stopped || subject->clocks) && !is_noted[subject->is_stopped]) {
        is_noted[subject->is_stopped] = true;
        struct pending note = { .record = { RECORD_NOTE, .note = { .kind = NOTE_ATTACHED,
                                                                   .count = subject->is_stopped } } };
        record_add(note);
        array_push(&records.lasting, note);
    }
}

static struct sampled *add_thread(struct process *process, pid_t tid, bool is_new)
{
    struct subject *subject = subject_of(process);
    bool has_own =
        subject->clocks && subject->unsure_scans && clocks_add(subject->clocks, tid, subject->is_go);
    if (subject->clocks && subject->unsure_scans && !has_own && errno != ESRCH) {
        clocks_release(subject->clocks);
        subject->clocks = NULL;
    }
    struct sampled *sampled = subject_add_thread(process, tid, is_new);
    sampled->origin = has_own ? tid : 0;
    return sampled;
}

/* Takes in its new threads, and ends those that have gone. */
static void scan(struct process *process, bool are_new)
{
    static pid_list tids;
    uint64_t now_ns = recording_now();
    proc_list(&tids, process->pid);
    array_each(tid, &tids) {
        struct sampled *sampled = subject_find_thread(*tid);
        (sampled ?: add_thread(process, *tid, are_new))->listed_ns = now_ns;
    }
    for (size_t i = 0; i < process->threads.count && tids.count; i++) {
        struct thread *thread = process->threads.items[i];
        if (thread->tid && !thread->has_left && sampled_of(thread)->listed_ns < now_ns &&
            tgkill(process->pid, (pid_t)thread->tid, 0) != 0)
            subject_end_thread(sampled_of(thread));
    }
}

/* `inherited`: the clocks that it is sure to have, which it takes over, or NULL. */
static struct process *attach(pid_t pid, struct clocks *inherited, bool was_running, bool is_whole)
{
    if (!sampled_threads.count)
        seen_pid = retried_pid = was_running ? last_pid() : pid;
    struct process *before = process_find(pid);
    bool is_awaited = has_library || (before && before->is_awaited);
    struct process *process = subject_create(pid, was_running, is_whole);
    if (!process) {
        clocks_release(inherited);
        return NULL;
    }
    process->is_awaited = is_awaited;
    struct subject *subject = subject_of(process);
    review_ns = MIN(review_ns, recording_now() + REVIEW_GAP_NS);
    if (!(recording.settings.modes & MODES_SAMPLED)) {
        scan(process, is_whole);
        return process;
    }
    bool wants_stops = recording.settings.clock != CLOCK_CHOICE_AUTO || interpreter_find(process->target);
    subject->clocks = inherited
                          ?: wants_stops && !tracee_obstacle(process->target->tid) ? NULL
                                                                                   : clocks_create();
    const struct code *program = target_code(process->target, process->target->entry, false);
    subject->is_go = program && program->module && module_is_go(program->module);
    subject->unsure_scans = inherited ? 0 : UNSURE_SCANS;
    do
        scan(process, is_whole);
    while (subject->unsure_scans && --subject->unsure_scans);
    choose_method(process);
    if (!subject->is_stopped && !subject->clocks && !proc_has_ended(pid)) {
        char *first =
            xstrdup(copies_obstacle(process->target->tid) ?: "there are too few descriptors for perf");
        note_text(process, "%s could not be sampled: %s, and %s", process->name, first,
                  tracee_obstacle(process->target->tid) ?: "ptrace failed");
        free(first);
    } else if (!subject->is_stopped && process->target->has_runtime) {
        note_text(process, "%s has its interpreter's frames only where it waits: %s", process->name,
                  tracee_obstacle(process->target->tid) ?: "ptrace failed");
    }
    return process;
}

/* Parents come before their children, unless pids have wrapped. */
static void attach_children(bool were_running)
{
    static pid_list pids;
    static ARRAY(pid_t) parents;
    struct proc_status status;
    proc_list(&pids, 0);
    parents.count = 0;
    array_each(pid, &pids)
        array_push(&parents, *pid != getpid() && proc_status(*pid, &status) ? status.parent : 0);
    for (bool has_found = true; has_found;) {
        has_found = false;
        for (size_t i = 0; i < pids.count; i++)
            if (subject_is_live(process_find(parents.items[i])) && !process_find(pids.items[i])) {
                parents.items[i] = 0;
                has_found |= were_running ? attach(pids.items[i], NULL, true, false) != NULL
                                          : survey_meet(pids.items[i]) != NULL;
            }
    }
}

struct process *survey_attach_running(pid_t pid)
{
    has_library = false;
    struct process *process = process_find(pid);
    process = subject_is_live(process) ? process : attach(pid, NULL, true, false);
    if (process && recording.settings.children)
        attach_children(true);
    return process;
}

/* A child is its parent's program until it runs another, and that may yet join. */
static void meet_child(pid_t pid, struct process *parent)
{
    struct proc_status status;
    if (!proc_status(pid, &status))
        return;
    struct clocks *clocks = subject_of(parent)->clocks;
    if (status.is_fork || !has_library) {
        attach(pid, clocks_share(clocks), false, true);
        return;
    }
    struct process *process = process_create(pid);
    process->parent_pid = parent->pid;
    process->parent_serial = parent->serial;
    subject_of(process)->clocks = clocks_share(clocks);
    process_watch(process);
}

struct sampled *survey_meet(pid_t tid)
{
    struct sampled *sampled = subject_find_thread(tid);
    struct proc_family family;
    if (sampled || process_find(tid) || !proc_family(tid, &family))
        return sampled;
    struct process *process = process_find(family.process), *parent = process_find(family.parent);
    if (subject_is_live(process))
        return add_thread(process, tid, true);
    if (!process && parent && parent->is_attached && recording.settings.children &&
        family.process != getpid())
        meet_child(family.process, parent);
    return subject_find_thread(tid);
}

/* The kernel tells the latest pid that it has given out. One may not be in /proc yet, so each is tried twice.
 */
static void meet_news(void)
{
    pid_t latest = last_pid();
    if (latest < retried_pid || latest - retried_pid > MOST_NEWS) {
        attach_children(false);
        retried_pid = seen_pid = latest;
    }
    for (pid_t tid = retried_pid + 1; tid <= latest; tid++)
        survey_meet(tid);
    retried_pid = seen_pid;
    seen_pid = latest;
}

static void review(struct process *process)
{
    struct subject *subject = subject_of(process);
    if (!subject_check_program(process))
        return;
    scan(process, true);
    subject_settle(process);
    if (subject->has_samples && recording_now() - subject->mapped_ns > MAPS_GAP_NS) {
        target_read_maps(process->target);
        subject->mapped_ns = recording_now();
        subject->has_samples = false;
    }
    if (recording.settings.modes & MODES_SAMPLED && (interpreter_find(process->target) || !subject->clocks))
        choose_method(process);
}

/* For a pid whose program has not joined. Returns when to look again. */
static uint64_t check_unknown(struct process *process)
{
    struct subject *subject = subject_of(process);
    uint64_t now_ns = recording_now();
    if (!subject->unknown_since_ns) {
        subject->unknown_since_ns = now_ns;
        subject->due_ns = now_ns + (has_library ? FIRST_CHECK_NS : 0);
    }
    if (now_ns < subject->due_ns)
        return subject->due_ns;
    subject->due_ns =
        now_ns + MIN(MAX((now_ns - subject->unknown_since_ns) / 4, MILLISECOND), LONGEST_CHECK_GAP_NS);
    uint64_t due_ns = subject->due_ns;
    if (!has_library || joining_is_ruled_out(process->pid, &subject->loading)) {
        struct clocks *clocks = subject->clocks;
        if (attach(process->pid, clocks_share(clocks), false, false) == process)
            clocks_release(clocks);
    }
    return due_ns;
}

uint64_t survey_tend(void)
{
    uint64_t due_ns = UINT64_MAX;
    if (!(recording.settings.modes & MODES_OUTSIDE) || !proc_is_ours() || recording.is_over)
        return due_ns;
    if (sampled_threads.count && recording_now() >= news_ns) {
        meet_news();
        news_ns = recording_now() + NEWS_GAP_NS;
    }
    if (sampled_threads.count && recording_now() >= review_ns) {
        int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < processes.count; i++)
            if (subject_is_live(processes.items[i]) && !processes.items[i]->is_dead)
                review(processes.items[i]);
        review_ns = recording_now() +
                    MAX(REVIEW_GAP_NS, REVIEW_REST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
    }
    for (size_t i = 0; i < processes.count; i++) {
        struct process *process = processes.items[i];
        if (process->is_ended || process->is_dead ||
            (process->shared && process->shared->ending != ENDING_EXEC))
            continue;
        uint64_t check_ns = check_unknown(process);
        due_ns = MIN(due_ns, check_ns);
    }
    return sampled_threads.count ? MIN(due_ns, MIN(news_ns, review_ns) + NEWS_GAP_NS) : due_ns;
}
