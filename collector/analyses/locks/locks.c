/* locks.c: charges the waits for locks, and pairs each with the release that ended it. */
#include "collector/events/stage.h"
#include "collector/store/moments.h"

/* More than the rings can hold between a release and the wait that it ends. */
enum { KEPT_RELEASES = 1 << 16 };

enum { MOST_RELEASES_IN_A_WAIT = 1024 }; /* That are looked at. */

struct release {
    uint32_t ticket, node, tid;
    uint32_t previous; /* The ticket of the same lock's release before this one, or 0. */
    uint64_t time_ns;
};

/* A wait whose release was in a ring that had been read already. */
struct unpaired {
    struct thread *thread;
    uint32_t cell, ticket;
    uint64_t start_ns, waited_ns, address;
    uint64_t earlier_ns; /* What it had waited before a pause. */
    uint32_t flags;
    bool is_old;
};

struct locks {
    struct release releases[KEPT_RELEASES]; /* By ticket. */
    ARRAY(struct unpaired) unpaired;
    struct idmap joined; /* A waiter's stack and a releaser's, to the two as one. */
};

/* The wait that a thread is in. */
struct lock_wait {
    uint32_t cell; /* 0: none. */
    uint64_t since_ns, charged_ns, address;
    uint64_t earlier_ns;
};

extern const struct stage locks_analysis;
STAGE_STATE(locks_analysis, process, struct locks, locks_of)
STAGE_STATE(locks_analysis, thread, struct lock_wait, wait_of)

static uint32_t append_stack(uint32_t stack, uint32_t node)
{
    return node ? stack_add_location(append_stack(stack, stacks.nodes.items[node].parent),
                                     stacks.nodes.items[node].location)
                : stack;
}

static void send_wait(const struct unpaired *wait, const struct release *release)
{
    if (wait->waited_ns)
        STAGES(on_wait, &(struct one_wait){ .cell = wait->cell,
                                            .flags = WAIT_TIMED | wait->flags,
                                            .awaited = { AWAITED_LOCK, wait->address, NULL },
                                            .start_ns = wait->start_ns,
                                            .length_ns = wait->waited_ns,
                                            .count = 1,
                                            .ender = release ? release->tid : 0,
                                            .ender_stack = release ? release->node : 0 });
}

/* `release` is NULL if none was seen. */
static void charge_release(struct locks *locks, const struct unpaired *wait, const struct release *release)
{
    uint32_t waiter = cells.items[wait->cell].node, label = cells.items[wait->cell].label;
    uint32_t releaser = release ? release->node : stack_add_marker(0, MARKER_UNSEEN_RELEASE);
    uint32_t *node = idmap_at(&locks->joined, waiter, releaser);
    if (!*node)
        *node = append_stack(stack_add_marker(waiter, MARKER_RELEASED_BY), releaser);
    uint32_t cell = cell_find(wait->thread, label, SPACE_HEAP, *node);
    cell_touch(cell)->values[COLUMN_LOCK_RELEASE] += wait->earlier_ns + wait->waited_ns;
    moment_add(cell, COLUMN_LOCK_RELEASE, wait->start_ns, wait->waited_ns);
    send_wait(wait, release);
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
    const struct release *releaser = NULL;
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
            releaser = release;
        }
        release = before;
    }
    if (is_known || is_last_try)
        charge_release(locks, wait, releaser);
    return is_known || is_last_try;
}

static void charge_until(struct thread *thread, uint64_t time_ns)
{
    struct lock_wait *wait = wait_of(thread);
    uint64_t waited_ns = time_ns > wait->since_ns ? time_ns - wait->since_ns : 0;
    struct cell *cell = cell_touch(wait->cell);
    cell->values[COLUMN_LOCK_WAIT] += waited_ns;
    cell->values[COLUMN_LOCK_COUNT] += !wait->charged_ns && !wait->earlier_ns;
    moment_add(wait->cell, COLUMN_LOCK_WAIT, wait->since_ns, waited_ns);
    wait->since_ns += waited_ns;
    wait->charged_ns += waited_ns;
}

/* As far as it has been charged. */
static struct unpaired wait_so_far(struct thread *thread, uint32_t ticket, uint32_t flags)
{
    const struct lock_wait *wait = wait_of(thread);
    return (struct unpaired){ thread,
                              wait->cell,
                              ticket,
                              wait->since_ns - wait->charged_ns,
                              wait->charged_ns,
                              wait->address,
                              wait->earlier_ns,
                              flags,
                              false };
}

static void end_wait(struct thread *thread, uint64_t end_ns, uint32_t ticket, uint32_t flags)
{
    struct locks *locks = locks_of(thread->process);
    charge_until(thread, end_ns);
    struct unpaired wait = wait_so_far(thread, ticket, flags);
    if (!try_to_pair(locks, &wait, !ticket))
        array_push(&locks->unpaired, wait);
    if (observer)
        observer(RINGPROF_EVENT_LOCK_WAIT, thread, cells.items[wait.cell].node, 0, 0,
                 wait.earlier_ns + wait.waited_ns);
    wait_of(thread)->cell = 0;
}

static void on_lock(const struct lock_event *event)
{
    struct thread *thread = event->thread;
    if (event->kind == LOCK_WAKE)
        return;
    struct locks *locks = locks_of(thread->process);
    struct lock_wait *wait = wait_of(thread);
    if (event->kind == LOCK_RELEASE) {
        locks->releases[event->ticket % KEPT_RELEASES] =
            (struct release){ event->ticket, event->stack, thread->tid, event->previous_ticket,
                              event->time_ns };
    } else if (event->kind == LOCK_WAIT) {
        if (wait->cell) /* A signal handler is waiting inside another wait, or has jumped out of it. */
            end_wait(thread, event->time_ns, 0, 0);
        *wait = (struct lock_wait){ cell_at(thread, event->stack), event->time_ns, 0, event->address, 0 };
    } else if (wait->cell && (event->time_ns || wait->charged_ns || wait->earlier_ns)) {
        end_wait(thread, event->time_ns, event->ticket, 0);
    } else {
        wait->cell = 0;
    }
}

static void pair(struct locks *locks, bool is_last_try)
{
    array_filter(wait, &locks->unpaired, !try_to_pair(locks, wait, is_last_try || wait->is_old));
    array_each(wait, &locks->unpaired)
        wait->is_old = true;
}

static void end_poll(void)
{
    array_each(process, &processes)
        if (locks_of_if_any(*process))
            pair(locks_of(*process), false);
}

/* The parts of a wait on the two sides of a pause are two single waits. */
static void skip_until(struct thread *thread, uint64_t time_ns)
{
    struct lock_wait *wait = wait_of(thread);
    struct unpaired part = wait_so_far(thread, 0, 0);
    send_wait(&part, NULL);
    wait->earlier_ns += wait->charged_ns;
    wait->charged_ns = 0;
    wait->since_ns = time_ns;
}

/* Charges the waits that are still going on. */
static void end_slice(struct process *process, const struct slice *slice)
{
    if (!locks_of_if_any(process))
        return;
    array_each(item, &process->threads) {
        struct thread *thread = *item;
        struct lock_wait *wait = wait_of_if_any(thread);
        if (!wait || !wait->cell)
            continue;
        if (thread->has_left || thread->end_ns > wait->since_ns) /* It was cancelled. */
            end_wait(thread, thread->end_ns, 0, 0);
        else if (process->is_ended)
            end_wait(thread, process->end_ns, 0, WAIT_UNFINISHED);
        else if (process->modes & MODE_LOCKS)
            charge_until(thread, slice->end_ns);
        else
            skip_until(thread, slice->end_ns);
        struct unpaired unfinished = wait_so_far(thread, 0, WAIT_UNFINISHED);
        if (wait->cell && slice->is_whole)
            send_wait(&unfinished, NULL);
    }
    if (process->is_ended)
        pair(locks_of(process), true);
}

static void keep(struct process *process)
{
    struct locks *locks = locks_of_if_any(process);
    if (!locks)
        return;
    array_each(thread, &process->threads)
        cell_keep(wait_of(*thread)->cell);
    array_each(wait, &locks->unpaired)
        cell_keep(wait->cell);
    for (size_t i = 0; i < KEPT_RELEASES; i++)
        stack_keep(locks->releases[i].node);
    idmap_free(&locks->joined);
}

static void free_process(struct process *process)
{
    if (!locks_of_if_any(process))
        return;
    array_free(&locks_of(process)->unpaired);
    idmap_free(&locks_of(process)->joined);
}

const struct stage locks_analysis = {
    .end_poll = end_poll,
    .on_lock = on_lock,
    .end_slice = end_slice,
    .keep = keep,
    .free_process = free_process,
};
