#include "collector/waiting/locks.h"

#include "collector/cells.h"
#include "collector/monitors/monitors.h"

/* More than the rings can hold between a release and the wait that it ends. */
enum { KEPT_RELEASES = 1 << 16 };

enum { MOST_RELEASES_IN_A_WAIT = 1024 }; /* That are looked at. */

struct release {
    uint32_t ticket, node;
    uint32_t previous; /* The ticket of the same lock's release before this one, or 0. */
    uint64_t time_ns;
};

/* A wait whose release was in a ring that had been read already. */
struct unpaired {
    struct thread *thread;
    uint32_t cell, ticket;
    uint64_t start_ns, waited_ns;
    bool is_old;
};

struct locks {
    struct release releases[KEPT_RELEASES]; /* By ticket. */
    ARRAY(struct unpaired) unpaired;
    struct idmap joined; /* A waiter's stack and a releaser's, to the two as one. */
};

static uint32_t append_stack(uint32_t stack, uint32_t node)
{
    return node ? stack_add_location(append_stack(stack, stacks.nodes.items[node].parent),
                                     stacks.nodes.items[node].location)
                : stack;
}

static void charge_release(struct locks *locks, const struct unpaired *wait, uint32_t releaser)
{
    uint32_t waiter = cells.items[wait->cell].node, timer = cells.items[wait->cell].timer;
    releaser = releaser ? releaser : stack_add_marker(0, MARKER_UNSEEN_RELEASE);
    uint32_t *node = idmap_at(&locks->joined, waiter, releaser);
    if (!*node)
        *node = append_stack(stack_add_marker(waiter, MARKER_RELEASED_BY), releaser);
    cell_touch(cell_find(wait->thread, timer, SPACE_HEAP, *node))->values[COLUMN_LOCK_RELEASE] +=
        wait->waited_ns;
}

static const struct release *find_release(const struct locks *locks, uint32_t ticket)
{
    const struct release *release = &locks->releases[ticket % KEPT_RELEASES];
    return ticket && release->ticket == ticket ? release : NULL;
}

/* The wait goes to the release that ended the longest part of it. The last one is often that of another
 * thread that had queued behind the same holder. */
static bool try_to_pair(struct locks *locks, const struct unpaired *wait, bool is_last_try)
{
    const struct release *release = find_release(locks, wait->ticket);
    uint32_t releaser = 0;
    uint64_t longest_ns = 0;
    bool is_known = release;
    for (int seen = 0; release && seen < MOST_RELEASES_IN_A_WAIT; seen++) {
        const struct release *before = find_release(locks, release->previous);
        is_known = before || !release->previous;
        before = before && before->time_ns > wait->start_ns ? before : NULL;
        uint64_t since_ns = before ? before->time_ns : wait->start_ns;
        uint64_t part_ns = release->time_ns > since_ns ? release->time_ns - since_ns : 0;
        if (part_ns >= longest_ns) {
            longest_ns = part_ns;
            releaser = release->node;
        }
        release = before;
    }
    if (is_known || is_last_try)
        charge_release(locks, wait, releaser);
    return is_known || is_last_try;
}

static void charge_until(struct thread *thread, uint64_t time_ns)
{
    struct lock_wait *wait = &thread->lock_wait;
    uint64_t waited_ns = time_ns > wait->since_ns ? time_ns - wait->since_ns : 0;
    struct cell *cell = cell_touch(wait->cell);
    cell->values[COLUMN_LOCK_WAIT] += waited_ns;
    cell->values[COLUMN_LOCK_COUNT] += !wait->charged_ns;
    wait->since_ns += waited_ns;
    wait->charged_ns += waited_ns;
}

static void end_wait(struct thread *thread, uint64_t end_ns, uint32_t ticket)
{
    struct locks *locks = thread->process->locks;
    charge_until(thread, end_ns);
    const struct lock_wait *ended = &thread->lock_wait;
    struct unpaired wait = {
        thread, ended->cell, ticket, ended->since_ns - ended->charged_ns, ended->charged_ns, false
    };
    if (!try_to_pair(locks, &wait, !ticket))
        array_push(&locks->unpaired, wait);
    if (monitors_are_fed)
        monitors_feed(RINGPROF_EVENT_LOCK_WAIT, thread, cells.items[wait.cell].node, 0, 0, wait.waited_ns);
    thread->lock_wait.cell = 0;
}

static bool is_recorded(const struct process *process)
{
    return !process->shared || atomic_load(&process->shared->modes) & MODE_LOCKS;
}

void locks_take(struct thread *thread, const uint64_t *event, uint64_t head, uint32_t node)
{
    struct process *process = thread->process;
    struct lock_wait *wait = &thread->lock_wait;
    uint64_t time_ns = recording_time((int64_t)event[1]);
    uint32_t ticket = event_value(head);
    if (!process->locks)
        process->locks = xcalloc(1, sizeof *process->locks);

    if (event_kind(head) == EVENT_LOCK_RELEASE) {
        node = event[3] ? stack_add_frame(node, event[3], &process->jit) : node;
        process->locks->releases[ticket % KEPT_RELEASES] =
            (struct release){ ticket, node, (uint32_t)event[2], time_ns };
    } else if (event_kind(head) == EVENT_LOCK_WAIT) {
        if (wait->cell) /* A signal handler is waiting inside another wait, or has jumped out of it. */
            end_wait(thread, time_ns, 0);
        *wait = (struct lock_wait){ cell_find(thread, thread->timer, SPACE_HEAP, node), time_ns, 0 };
    } else if (wait->cell && (time_ns || wait->charged_ns)) {
        end_wait(thread, time_ns, ticket);
    } else {
        wait->cell = 0;
    }
}

static void pair(struct locks *locks, bool is_last_try)
{
    size_t kept = 0;
    array_each(wait, &locks->unpaired) {
        if (!try_to_pair(locks, wait, is_last_try || wait->is_old)) {
            wait->is_old = true;
            locks->unpaired.items[kept++] = *wait;
        }
    }
    locks->unpaired.count = kept;
}

void locks_pair(struct process *process)
{
    if (process->locks)
        pair(process->locks, false);
}

void locks_settle(struct process *process)
{
    if (!process->locks)
        return;
    uint64_t now_ns = process->is_ended ? process->end_ns : recording_now();
    array_each(item, &process->threads) {
        struct thread *thread = *item;
        if (!thread->lock_wait.cell)
            continue;
        if (thread->has_left || thread->end_ns > thread->lock_wait.since_ns) /* It was cancelled. */
            end_wait(thread, thread->end_ns, 0);
        else if (!is_recorded(process))
            thread->lock_wait.since_ns = now_ns;
        else if (process->is_ended)
            end_wait(thread, now_ns, 0);
        else
            charge_until(thread, now_ns);
    }
    if (process->is_ended)
        pair(process->locks, true);
    array_each(wait, &process->locks->unpaired)
        wait->thread->is_pinned = true;
}

void locks_keep(struct process *process)
{
    struct locks *locks = process->locks;
    if (!locks)
        return;
    array_each(thread, &process->threads)
        cell_keep((*thread)->lock_wait.cell);
    array_each(wait, &locks->unpaired)
        cell_keep(wait->cell);
    for (size_t i = 0; i < KEPT_RELEASES; i++)
        stack_keep(locks->releases[i].node);
    idmap_free(&locks->joined);
}

void locks_free(struct process *process)
{
    if (!process->locks)
        return;
    array_free(&process->locks->unpaired);
    idmap_free(&process->locks->joined);
    free(process->locks);
}
