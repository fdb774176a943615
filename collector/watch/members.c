#include "collector/watch/members.h"

#include "collector/drain.h"
#include "collector/monitors/monitors.h"
#include "collector/output/notes.h"
#include "collector/store/modules.h"
#include "collector/system/proc.h"
#include "collector/waiting/wall.h"
#include "collector/watch/account.h"
#include "collector/watch/ending.h"
#include "collector/watch/slots.h"
#include "collector/watch/title.h"
#include "collector/watch/waiter.h"
#include "common/protocol/filter.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

static uint32_t current_modes;
static bool some_are_dead;

static void mark_dead(struct process *process)
{
    process->is_dead = some_are_dead = true;
}

static void on_death(int pidfd)
{
    array_each(process, &processes)
        if ((*process)->pidfd == pidfd)
            mark_dead(*process);
}

static void watch(struct process *process)
{
    bool may_open = process->pid && filter_spares(SYS_pidfd_open);
    int fd = process->pidfd = may_open ? (int)syscall(SYS_pidfd_open, process->pid, 0) : -1;
    if (!process->pid || (may_open && fd < 0 && errno == ESRCH) ||
        poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1) {
        mark_dead(process);
    } else if (fd >= 0 && !waiter_add(fd, on_death)) {
        close(fd);
        process->pidfd = -1; /* members_refresh() will notice its end. */
    }
}

void members_start(pid_t root, const char *name)
{
    current_modes = atomic_load(&recording.arena->modes);
    struct process *process = process_create(root);
    process->is_root = process->is_awaited = true;
    process->start_ns = 0;
    snprintf(process->name, sizeof process->name, "%s", name);
    watch(process);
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
    watch(process);
}

static void end(struct process *process)
{
    drain(process);
    ending_conclude(process);
    if (monitors_are_fed && process->shared)
        monitors_feed_end(process);
    array_each(slot, &process->slots)
        slot_release(*slot);
    process->slots.count = 0;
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
    process->account = old->account;
    process->base = old->usage;
    process->start_ns = old->end_ns;
    return process;
}

static void tell_modes(struct process *process, uint32_t scope_modes)
{
    bool has_blocks = process->was_paused && recording.settings.modes & MODE_ALLOCATIONS;
    atomic_store(&process->shared->modes, current_modes | scope_modes | (has_blocks ? MODE_FREES : 0));
}

static pid_t find_foreign_parent(const struct process *process, pid_t own_parent)
{
    struct proc_status status;
    if (proc_status(process->pid, &status))
        return status.parent;
    array_each(other, &processes) /* It is gone already. */
        if ((*other)->pid_namespace == process->pid_namespace && (*other)->jit.pid == own_parent &&
            !(*other)->is_ended)
            return (*other)->pid;
    return 0;
}

static struct process *admit(struct shared_process *shared)
{
    uint64_t namespace = shared->pid_namespace, ours = recording.shared.pid_namespace;
    bool is_foreign = namespace && ours && namespace != ours;
    pid_t own_pid = (pid_t)(shared->pid & INT_MAX),
          pid = is_foreign ? proc_translate(namespace, own_pid) : own_pid;
    struct shared_usage at_start = ending_read_usage(&shared->at_start);

    struct process *process = process_find(pid);
    bool is_successor = process && process->shared;
    if (is_successor) {
        process = succeed(process);
    } else {
        if (!process)
            watch(process = process_create(pid));
        process->account.settled_children_ns = (int64_t)at_start.children_ns;
    }
    process->shared = shared;
    process->is_foreign = is_foreign;
    process->is_awaited = process->changed = process->is_active = true;
    process->jit.pid = own_pid;
    process->usage = at_start;
    uint64_t joined_ns = recording_time(shared->start_ns);
    if (!is_successor && process->serial != 1) /* It is at least as old as its CPU clock. */
        process->start_ns = joined_ns - MIN(at_start.cpu_ns, joined_ns);
    account_begin(process, joined_ns);
    process->base.peak_resident_bytes = at_start.peak_resident_bytes;
    title_begin(process);
    process->was_paused = shared->modes & ~current_modes & MODE_ALLOCATIONS;
    tell_modes(process, 0);

    process->pid_namespace = namespace;
    pid_t own_parent = (pid_t)shared->parent_pid;
    process->parent_pid = is_foreign ? find_foreign_parent(process, own_parent) : own_parent;
    const struct process *parent = process_find(process->parent_pid);
    if (!process->parent_serial && parent && parent != process)
        process->parent_serial = parent->serial;
    if (*(const volatile uint8_t *)&shared->hides_malloc && recording.settings.modes & MODE_ALLOCATIONS &&
        !(parent && strcmp(parent->name, process->name) == 0))
        note_text(process,
                  "%s has its own malloc, which bypasses the hooks: its heap is mostly missing "
                  "(--memory mapped shows what it took from the kernel)",
                  process->name);
    return process;
}

static void adopt(struct slot *slot)
{
    uint32_t leader_index = slot->shared->leader;
    const struct slot *leader = leader_index == slot->index ? NULL : slot_get(leader_index);
    slot->process = leader_index == slot->index ? admit(&slot->shared->process)
                    : leader                    ? leader->process
                                                : NULL;
    if (slot->process)
        array_push(&slot->process->slots, slot);
    else
        slot_release(slot);
}

/* Children first: their time is taken off what their parents waited for. */
static void end_the_dead(void)
{
    while (some_are_dead) {
        some_are_dead = false;
        for (size_t i = 0; i < processes.count; i++) /* Their last words may announce children. */
            if (processes.items[i]->is_dead)
                drain(processes.items[i]);
        slots_adopt_new(adopt);
    }
    for (size_t i = processes.count; i--;)
        if (processes.items[i]->is_dead && !processes.items[i]->is_ended)
            end(processes.items[i]);
}

uint64_t members_poll(void)
{
    if (atomic_load(&recording.arena->is_stalled))
        atomic_store(&recording.arena->is_stalled, false);
    modules_poll();
    slots_adopt_new(adopt);
    uint64_t most = 0;
    for (size_t i = 0; i < processes.count; i++) {
        uint64_t words = drain(processes.items[i]);
        most = words > most ? words : most;
    }
    if (some_are_dead)
        end_the_dead();
    wall_follow();
    return most;
}

void members_refresh(struct process *process)
{
    struct proc_status status;
    bool found = proc_status(process->pid, &status);
    if (found)
        ending_take_status(process, &status);
    if (found && process->shared && process->shared->ending == ENDING_RUNNING)
        title_refresh(process, status.name);
    if (process->pidfd < 0 &&
        (found ? status.state == 'Z' && status.threads <= 1 : kill(process->pid, 0) != 0 && errno == ESRCH))
        mark_dead(process);
}

bool members_remain(void)
{
    array_each(process, &processes)
        if ((*process)->is_awaited && !(*process)->is_ended)
            return true;
    /* A fork's child holds the shared memory from its first instruction, before it has said anything. */
    return recording_has_members() || slots_are_new();
}

void members_end(struct process *process)
{
    mark_dead(process);
    members_poll();
}

void members_end_announced(void)
{
    array_each(process, &processes)
        if ((*process)->shared && atomic_load(&(*process)->shared->ending) != ENDING_RUNNING)
            mark_dead(*process);
    members_poll();
}

void members_set_scope(struct process *process, uint32_t modes)
{
    tell_modes(process, modes);
    wall_follow();
}

void members_set_modes(uint32_t modes)
{
    bool pauses = current_modes && !modes;
    atomic_store(&recording.arena->modes, current_modes = modes);
    array_each(process, &processes) {
        (*process)->was_paused |= pauses;
        if ((*process)->shared)
            tell_modes(*process, (*process)->scope_modes);
    }
    wall_follow();
}
