/* attached.c: the source for processes that have no library: those that were running, and those that cannot
 * be preloaded. */
#include "collector/outside/walk.h"
#include "collector/sources/attached/choice.h"
#include "collector/sources/attached/copies.h"
#include "collector/sources/attached/stops.h"
#include "collector/sources/attached/survey.h"

#include <sys/param.h>

/* Waking costs more than a sample. But what is read from the process, and not from a copy, must be read soon.
 */
enum { HASTE_GAP_NS = 2 * MILLISECOND, HASTE_NS = 200 * MILLISECOND };

static uint64_t drained_ns; /* When the latest drain began. */
static uint64_t haste_until_ns;

static bool start(const struct settings *settings, const char *collector, struct error *err)
{
    (void)settings, (void)collector, (void)err;
    stops_prepare();
    return true;
}

static void take(const struct copy *copy)
{
    struct sampled *sampled = survey_meet(copy->tid);
    struct process *process = sampled ? sampled->thread->process : process_find(copy->pid);
    if (!subject_is_live(process) || subject_of(process)->is_stopped)
        return;
    if (subject_of(process)->checked_ns != drained_ns && !subject_check_program(process))
        return;
    subject_of(process)->checked_ns = drained_ns;
    sampled = sampled ?: subject_add_thread(process, copy->tid, true); /* It has gone already. */
    /* A thread that started while clocks were being opened may have two. */
    sampled->origin = sampled->origin ?: (uint32_t)copy->origin;
    if (sampled->origin != (uint32_t)copy->origin)
        return;
    target_begin(process->target, copy->tid, copy->stack);
    interpreter_skip();
    uint32_t stack = walk_sample(process->target, &copy->registers);
    if (process->target->bytes_walked > copy->stack.size ||
        (!subject_of(process)->was_running && drained_ns < process->joined_ns + HASTE_NS))
        haste_until_ns = drained_ns + HASTE_NS;
    int64_t period_ns = (int64_t)recording.shared.period_ns, cut_ns = MIN(sampled->excess_ns, period_ns / 2);
    sampled->excess_ns -= cut_ns;
    if (stack)
        subject_charge(sampled, stack, period_ns - cut_ns, copy->time_ns);
}

static uint64_t tend(void)
{
    drained_ns = recording_now();
    uint64_t copies_ns = copies_drain(take), survey_ns = survey_tend(), stops_ns = stops_tend(),
             choice_ns = choice_tend();
    if (drained_ns < haste_until_ns)
        copies_ns = MIN(copies_ns, drained_ns + HASTE_GAP_NS);
    return MIN(MIN(copies_ns, survey_ns), MIN(stops_ns, choice_ns));
}

/* Before the ring source ends those that have died. */
static bool poll_last_samples(void)
{
    if (sampled_threads.count)
        tend();
    for (size_t i = 0; processes.some_have_died && i < processes.count; i++)
        if (processes.items[i]->is_dead && subject_is_live(processes.items[i]))
            subject_settle(processes.items[i]);
    return false;
}

static void on_process_end(struct process *process, const struct process_end *unused)
{
    (void)unused;
    struct subject *subject = subject_of_if_any(process);
    if (!subject)
        return;
    if (process->is_attached)
        subject_end_threads(process);
    clocks_release(subject->clocks);
    subject->clocks = NULL;
}

/* What was used during a pause is not owed. */
static void on_modes(struct process *process)
{
    if (!subject_is_live(process))
        return;
    copies_switch(recording.modes);
    struct task_counts counts;
    array_each(thread, &process->threads)
        if ((*thread)->tid && !(*thread)->has_left && task_read_counts(&sampled_of(*thread)->task, &counts))
            sampled_of(*thread)->charged_ns = counts.running_ns;
}

static void end_slice(struct process *process, const struct slice *slice)
{
    if (slice->is_whole && subject_is_live(process))
        subject_settle(process);
    if ((slice->is_whole || process->is_ended) && process->is_attached)
        stops_note_skid(process);
    if (recording.is_over)
        copies_switch(false);
}

static void free_process(struct process *process)
{
    if (subject_of_if_any(process))
        free(subject_of(process)->shared);
}

const struct stage attached_source = {
    .start = start,
    .poll = poll_last_samples,
    .wake = tend,
    .on_process_end = on_process_end,
    .on_modes = on_modes,
    .end_slice = end_slice,
    .finish = stops_finish,
    .free_process = free_process,
};
