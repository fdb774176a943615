#include "collector/sources/attached/subject.h"

#include "collector/store/records.h"

#include <sys/param.h>

enum { MOST_ARGUMENT_BYTES = 16384 };

struct sampled_list sampled_threads;
static struct idmap indexes; /* By tid, plus one. An entry may be out of date. */

/* The kernel's name is cut short, and a title is none of the program's. */
static void read_names(pid_t pid, const char *thread, struct shared_process *shared)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, " (deleted)"))
        *strstr(path, " (deleted)") = '\0';
    bool is_cut =
        strlen(thread) == KERNEL_NAME_LENGTH && strncmp(basename(path), thread, KERNEL_NAME_LENGTH) == 0;
    snprintf(shared->name, sizeof shared->name, "%.127s", is_cut ? basename(path) : thread);
    struct shared_title *title = &shared->first_title;
    snprintf(title->thread, sizeof title->thread, "%s", thread);
    proc_read(title->argument, sizeof title->argument, "%d/cmdline", pid);
    if (strstr(title->argument, ": "))
        strcpy(title->argument, "?");
}

static void read_arguments(struct process *process)
{
    static char text[MOST_ARGUMENT_BYTES];
    size_t size = proc_read(text, sizeof text, "%d/cmdline", process->pid);
    if (size)
        process->arguments = (struct bytes){ xmemdup(text, size, size + 1), size + (text[size - 1] != 0) };
}

struct process *subject_create(pid_t pid, bool was_running, bool is_whole)
{
    struct proc_status status;
    struct proc_program program;
    struct proc_family family;
    if (!proc_program(pid, &program) || !proc_status(pid, &status) || !proc_family(pid, &family))
        return NULL;
    struct shared_process *shared = aligned_alloc(_Alignof(struct shared_process), sizeof *shared);
    if (!shared)
        return NULL;
    *shared = (struct shared_process){ .pid = pid,
                                       .parent_pid = status.parent,
                                       .start_ns = clock_ns(CLOCK_MONOTONIC),
                                       .at_start = is_whole ? (struct shared_usage){ 0 } : status.usage,
                                       .is_fork = status.is_fork };
    read_names(program.tid, status.name, shared);
    STAGES(on_attach, shared, was_running);

    struct process *process = process_find(pid);
    *subject_of(process) =
        (struct subject){ .shared = shared, .program = program.hash, .was_running = was_running };
    process->jit.inner_pid = proc_shares_tmp(program.tid) && (!family.inner || family.inner == pid) ? 0 : family.inner ?: pid;
    if (recording.settings.arguments)
        read_arguments(process);
    struct target *target = target_open(process, program.tid);
    target->entry = program.entry;
    target_read_maps(target);
    if (recording.settings.modes & ~MODES_OUTSIDE) {
        note_text(process, "%s has only its %s recorded: no library can be preloaded into it", process->name,
                  !(recording.settings.modes & MODE_FAULTS)  ? "time"
                  : recording.settings.modes & MODES_SAMPLED ? "time and page faults"
                                                             : "page faults");
        note_count(NULL, NOTE_UNSEEN_TIME, 1);
    }
    return process;
}

bool subject_check_program(struct process *process)
{
    struct proc_program program;
    struct proc_status status;
    if (!subject_is_live(process) || !proc_program(process->pid, &program) ||
        program.hash == subject_of(process)->program || !proc_status(process->pid, &status))
        return subject_is_live(process);
    subject_end_threads(process);
    struct shared_process *shared = process->shared;
    shared->at_end = status.usage;
    shared->parent_pid = status.parent;
    shared->end_ns = clock_ns(CLOCK_MONOTONIC);
    shared->ending = ENDING_EXEC;
    return false;
}

static void place(struct sampled *sampled, size_t index)
{
    sampled_threads.items[sampled->index = index] = sampled;
    *idmap_at(&indexes, 0, sampled->task.tid) = index + 1;
}

struct sampled *subject_add_thread(struct process *process, pid_t tid, bool is_whole)
{
    enum { FEW = 1024 };
    if (indexes.count > 4 * sampled_threads.count + FEW) {
        idmap_free(&indexes);
        array_each(other, &sampled_threads)
            place(*other, (*other)->index);
    }
    struct thread *thread = thread_create(process, tid);
    struct sampled *sampled = sampled_of(thread);
    *sampled = (struct sampled){ .thread = thread, .task = { process->pid, tid, -1, -1 } };
    struct task_counts counts = { 0 };
    task_read_counts(&sampled->task, &counts);
    sampled->listed_ns = sampled->looked_ns = recording_now();
    uint64_t age_ns = is_whole ? counts.running_ns + counts.ready_ns : 0;
    thread->start_ns = MAX(sampled->listed_ns - MIN(age_ns, sampled->listed_ns), process->start_ns);
    thread->start_cpu_ns = sampled->charged_ns = is_whole ? 0 : counts.running_ns;
    thread->start_ready_ns = is_whole ? 0 : counts.ready_ns;
    thread_set_name(thread, process->shared->first_title.thread, KERNEL_NAME_LENGTH, false);
    thread_refresh(thread, 0);
    array_push(&sampled_threads, sampled);
    place(sampled, sampled_threads.count - 1);
    STAGES(on_thread_start, thread);
    return sampled;
}

struct sampled *subject_find_thread(pid_t tid)
{
    size_t index = idmap_get(&indexes, 0, tid) - 1U;
    return index < sampled_threads.count && sampled_threads.items[index]->task.tid == tid
               ? sampled_threads.items[index]
               : NULL;
}

void subject_charge(struct sampled *sampled, uint32_t stack, int64_t ns, uint64_t time_ns)
{
    struct process *process = sampled->thread->process;
    sampled->charged_ns += ns;
    process->is_active = subject_of(process)->has_samples = true;
    if (process->modes & MODES_SAMPLED)
        STAGES(on_sample,
               &(struct sample){
                   .thread = sampled->thread, .stack = stack, .weight_ns = ns, .time_ns = time_ns });
}

/* The kernel's own count says how much of what is missing was its own. The rest shows as [unsampled]. */
static void settle_thread(struct sampled *sampled, int64_t running_ns)
{
    struct process *process = sampled->thread->process;
    struct subject *subject = subject_of(process);
    int64_t missing_ns = running_ns - sampled->charged_ns - (int64_t)recording.shared.period_ns;
    int64_t system_ns = (int64_t)(process->usage.system_ns - subject->shared->at_start.system_ns);
    int64_t ns = MIN(missing_ns, system_ns - subject->kernel_ns);
    sampled->excess_ns = MAX(-missing_ns - (int64_t)recording.shared.period_ns - recording.tick_ns, 0);
    if (subject->is_stopped || !subject->clocks || ns <= 0)
        return;
    subject->kernel_ns += ns;
    sampled->charged_ns += ns;
    if (process->modes & MODES_SAMPLED)
        STAGES(on_sample, &(struct sample){ sampled->thread, stack_add_marker(0, MARKER_KERNEL), ns,
                                            .is_kernel = true });
}

void subject_settle(struct process *process)
{
    struct subject *subject = subject_of(process);
    struct proc_status status;
    if (subject->is_stopped || !proc_status(process->pid, &status) ||
        status.usage.cpu_ns == subject->settled_cpu_ns)
        return;
    subject->settled_cpu_ns = status.usage.cpu_ns;
    process->usage.cpu_ns = MAX(process->usage.cpu_ns, status.usage.cpu_ns);
    process->usage.system_ns = MAX(process->usage.system_ns, status.usage.system_ns);
    struct task_counts counts;
    array_each(thread, &process->threads)
        if ((*thread)->tid && !(*thread)->has_left && task_read_counts(&sampled_of(*thread)->task, &counts))
            settle_thread(sampled_of(*thread), counts.running_ns);
}

void subject_end_thread(struct sampled *sampled)
{
    struct thread *thread = sampled->thread;
    struct task_counts counts = { 0 };
    if (task_read_counts(&sampled->task, &counts))
        settle_thread(sampled, counts.running_ns);
    task_close(&sampled->task);
    if (sampled->index < --sampled_threads.count)
        place(sampled_threads.items[sampled_threads.count], sampled->index);
    thread->end_ns = recording_now();
    thread->changed = true;
    STAGES(on_thread_end, thread, MAX(counts.running_ns, sampled->charged_ns));
    thread->has_left = true;
}

void subject_end_threads(struct process *process)
{
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i]->tid && !process->threads.items[i]->has_left)
            subject_end_thread(sampled_of(process->threads.items[i]));
}
