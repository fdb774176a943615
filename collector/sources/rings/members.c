#include "collector/sources/rings/members.h"

#include "collector/sources/rings/drain.h"
#include "collector/sources/rings/ending.h"
#include "collector/sources/rings/perf.h"
#include "collector/sources/rings/slots.h"
#include "collector/sources/rings/spill.h"
#include "collector/sources/rings/supplements.h"
#include "collector/sources/rings/title.h"
#include "collector/store/modules.h"
#include "collector/store/records.h"
#include "collector/store/stacks.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

void members_start(pid_t root, const char *name)
{
    struct process *process = process_create(root);
    process->is_root = process->is_awaited = true;
    process->start_ns = 0;
    snprintf(process->name, sizeof process->name, "%s", name);
    process_watch(process);
}

static bool has_joined(pid_t pid, const struct process *parent)
{
    /* A quick child may have come and gone before its parent's word arrives. */
    array_each(process, &processes)
        if ((*process)->pid == pid && (!(*process)->is_ended || (*process)->serial > parent->serial))
            return true;
    return false;
}

void members_expect(pid_t pid, struct process *parent, bool will_join)
{
    if (pid <= 0 || parent->is_foreign || has_joined(pid, parent))
        return;
    struct process *process = process_create(pid);
    process->parent_pid = parent->pid;
    process->parent_serial = parent->serial;
    process->is_awaited = will_join;
    process_watch(process);
}

static void end(struct process *process)
{
    drain(process);
    ending_conclude(process);
    array_each(slot, &member_of(process)->slots) {
        while ((*slot)->spilled)
            spill_drop_first(*slot);
        slot_release(*slot);
    }
    member_of(process)->slots.count = 0;
    process->shared = NULL;
    if (process->pidfd >= 0)
        close(process->pidfd);
    process->pidfd = -1;
}

/* The same pid runs another program. */
static struct process *succeed(struct process *old)
{
    struct process *process = process_create(old->pid);
    process->is_root = old->is_root;
    process->parent_serial = old->serial;
    process->pidfd = old->pidfd;
    process->is_dead = old->is_dead;
    old->pidfd = -1;
    old->is_dead = false;
    old->ending = ENDING_EXEC;
    end(old);
    process->base = old->usage;
    process->had_children = old->had_children;
    process->start_ns = old->end_ns;
    return process;
}

static pid_t find_foreign_parent(struct process *process, pid_t own_parent)
{
    struct proc_status status;
    if (proc_status(process->pid, &status))
        return status.parent;
    array_each(other, &processes) /* It is gone already. */
        if (member_of(*other)->pid_namespace == member_of(process)->pid_namespace &&
            (*other)->jit.pid == own_parent && !(*other)->is_ended)
            return (*other)->pid;
    return 0;
}

/* With no slot, it is attached. */
static struct process *admit(struct shared_process *shared, const struct slot *slot, bool was_running)
{
    uint64_t namespace = shared->pid_namespace, ours = recording.shared.pid_namespace;
    bool is_foreign = slot && namespace && ours && namespace != ours;
    pid_t own_pid = (pid_t)(shared->pid & INT_MAX),
          pid = is_foreign ? proc_translate(namespace, own_pid, slot_offset(&recording.shared, slot->index))
                           : own_pid;
    struct shared_usage at_start = ending_read_usage(&shared->at_start);

    struct process *process = process_find(pid), *before_exec = process && process->shared ? process : NULL;
    if (before_exec && before_exec->is_attached) /* It has not said how much it used. */
        before_exec->usage.cpu_ns = MAX(before_exec->usage.cpu_ns, at_start.cpu_ns);
    if (before_exec)
        process = succeed(before_exec);
    else if (!process)
        process_watch(process = process_create(pid));

    process->shared = shared;
    process->is_foreign = is_foreign;
    process->is_attached = !slot;
    process->has_joined = process->is_awaited = process->changed = process->is_active = true;
    process->jit.pid = own_pid;
    process->rank = slot ? shared->rank : proc_rank(pid);
    process->usage = at_start;
    process->base.peak_resident_bytes = at_start.peak_resident_bytes;
    process->joined_ns = recording_time(shared->start_ns);
    if (!before_exec && process->serial != 1) /* It is at least as old as its CPU clock. */
        process->start_ns = process->joined_ns - MIN(at_start.cpu_ns, process->joined_ns);
    if (was_running) {
        process->start_ns = process->joined_ns;
        process->base = at_start;
    }
    memcpy(process->name, shared->name, sizeof process->name - 1);
    *member_of(process) =
        (struct member){ .pid_namespace = namespace, .has_blocks = shared->modes & MODE_ALLOCATIONS };

    pid_t own_parent = (pid_t)shared->parent_pid;
    process->parent_pid = is_foreign ? find_foreign_parent(process, own_parent) : own_parent;
    const struct process *parent = process_find(process->parent_pid);
    if (!process->parent_serial && parent && parent != process)
        process->parent_serial = parent->serial;
    if (*(const volatile uint8_t *)&shared->hides_malloc && recording.settings.modes & MODE_ALLOCATIONS &&
        !(parent && strcmp(parent->name, process->name) == 0))
        note_text(process,
                  "%s has its own malloc, which bypasses the hooks: its heap is mostly missing "
                  "(`-m faults` shows who first touched its memory)",
                  process->name);
    STAGES(on_process_start, process, before_exec);
    process_set_modes(process, recording.modes);
    return process;
}

static void on_attach(struct shared_process *shared, bool was_running)
{
    spill_hold();
    admit(shared, NULL, was_running);
    spill_let_go(false);
}

static void adopt(struct slot *slot)
{
    uint32_t leader_index = slot->shared->leader;
    const struct slot *leader = leader_index == slot->index ? NULL : slot_get(leader_index);
    slot->process = leader_index == slot->index ? admit(&slot->shared->process, slot, false)
                    : leader                    ? leader->process
                                                : NULL;
    if (slot->process)
        array_push(&member_of(slot->process)->slots, slot);
    else
        slot_release(slot);
}

/* Children first: their time is taken off what their parents waited for. */
static void end_the_dead(void)
{
    while (processes.some_have_died) {
        processes.some_have_died = false;
        for (size_t i = 0; i < processes.count; i++) /* Their last words may announce children. */
            if (processes.items[i]->is_dead)
                drain(processes.items[i]);
        slots_adopt_new(adopt);
    }
    for (size_t i = processes.count; i--;)
        if (processes.items[i]->is_dead && !processes.items[i]->is_ended)
            end(processes.items[i]);
}

static void note_refusals(void)
{
    static bool noted_threads, noted_modules, noted_timers;
    int failure = atomic_load(&recording.arena->timer_failure);
    if (!noted_timers && (noted_timers = failure))
        note_text(NULL, "some threads were not sampled: the kernel refused them a timer (%s)",
                  failure == EAGAIN ? "raise `ulimit -i`" : strerror(failure));
    if (!noted_threads && (noted_threads = atomic_load(&recording.arena->refusals)))
        note_text(NULL,
                  "some threads or processes were not profiled: shared memory or address space was short");
    if (!noted_modules && (noted_modules = atomic_load(&recording.arena->modules_refused)))
        note_text(NULL,
                  "some code has no names: the run had more programs and libraries than can be recorded");
}

static int64_t filling_ns = INT64_MAX;

/* To wake the collector costs a writer microseconds. So the collector comes back by itself before the busiest
 * ring is a quarter full, if that is soon. */
static void pace(uint64_t words)
{
    static uint64_t previous_ns;
    uint64_t now_ns = recording_now(),
             ns = (now_ns - previous_ns) * (recording.shared.hook_words / 4) / MAX(words, 1);
    filling_ns = words > RING_LEAST_LAP / 8 && ns < 10 * MILLISECOND ? (int64_t)ns : INT64_MAX;
    previous_ns = now_ns;
}

static int64_t longest_sleep_ns(void)
{
    return filling_ns;
}

static bool poll_rings(void)
{
    if (atomic_load(&recording.arena->is_stalled))
        atomic_store(&recording.arena->is_stalled, false);
    modules_poll();
    supplements_serve();
    spill_hold();
    slots_adopt_new(adopt);
    uint64_t most = 0;
    for (size_t i = 0; i < processes.count; i++) {
        uint64_t words = drain(processes.items[i]);
        most = MAX(most, words);
    }
    if (processes.some_have_died)
        end_the_dead();
    spill_let_go(most > RING_LEAST_LAP);
    note_refusals();
    pace(most);
    return most > recording.shared.hook_words / 3;
}

static void refresh(struct process *process)
{
    struct proc_status status;
    if (process->is_ended || !proc_status(process->pid, &status))
        return;
    ending_take_status(process, &status);
    slots_shrink_idle(process);
    if (process->shared && process->shared->ending == ENDING_RUNNING)
        title_refresh(process, status.name);
}

bool members_remain(void)
{
    /* A fork's child holds the shared memory from its first instruction, before it has said anything. */
    return processes_remain() || recording_has_members() || slots_are_new();
}

/* Blocks that have been recorded are seen to go also while that is paused. */
static void tell_modes(struct process *process)
{
    if (!process->shared || process->is_attached)
        return;
    struct member *member = member_of(process);
    member->has_blocks |= (process->modes & recording.settings.modes & MODE_ALLOCATIONS) != 0;
    perf_start(process->modes);
    atomic_store(&process->shared->modes, process->modes | (member->has_blocks ? MODE_FREES : 0));
}

static void keep(struct process *process)
{
    array_each(slot, &member_of(process)->slots) {
        stack_keep((*slot)->hooks.nodes.items[(*slot)->hooks.depth]);
        stack_keep((*slot)->samples.nodes.items[(*slot)->samples.depth]);
        array_each(stack, &(*slot)->sites)
            stack_keep(*stack);
        stack_keep((*slot)->poll_stack);
        stack_keep((*slot)->tick_stack);
    }
}

static void free_process(struct process *process)
{
    array_free(&member_of(process)->slots);
}

const struct stage ring_source = {
    .poll = poll_rings,
    .longest_sleep_ns = longest_sleep_ns,
    .wake = processes_tend,
    .on_attach = on_attach,
    .on_modes = tell_modes,
    .refresh = refresh,
    .keep = keep,
    .free_process = free_process,
};
