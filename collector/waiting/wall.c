#include "collector/waiting/wall.h"

#include "collector/sources/blocked/target.h"
#include "collector/waiting/life.h"

enum {
    WAKING_NS = 20000,
    REST_FACTOR = 10, /* A round is followed by a rest so many times as long as it should have taken. */

    /* The longer a thread has been blocked, the more seldom it is looked at, down to a rate that depends on
     * how many threads there are. */
    IDLE_SHARE_UNIT = 2048, /* The gap is a share of its idle time: one unit for each thread. */
    LEAST_IDLE_SHARE = 32,
    IDLE_GAP_NS = 4 * MILLISECOND,
    IDLE_GAP_PER_THREAD_NS = 200000,
};

struct appointment {
    uint64_t due_ns;
    struct life *life;
};

static ARRAY(struct appointment) lives;
static uint64_t next_round_ns;

static void look_round(uint64_t now_ns)
{
    int64_t period_ns = (int64_t)recording.shared.period_ns;
    int64_t idle_gap_ns = most(IDLE_GAP_NS, (int64_t)lives.count * IDLE_GAP_PER_THREAD_NS);
    int64_t share = least(most(LEAST_IDLE_SHARE, (int64_t)lives.count), IDLE_SHARE_UNIT);
    uint64_t first_due_ns = UINT64_MAX;
    int64_t cost_ns = WAKING_NS;
    array_each(entry, &lives) {
        if (entry->due_ns <= now_ns) {
            struct life *life = entry->life;
            uint64_t time_ns = recording_now();
            cost_ns += life_look(life, time_ns);
            int64_t gap_ns =
                least((int64_t)(time_ns - life->still_since_ns) / IDLE_SHARE_UNIT * share, idle_gap_ns);
            entry->due_ns = life->gone_ns || life->is_hidden ? UINT64_MAX : now_ns + gap_ns;
        }
        first_due_ns = entry->due_ns < first_due_ns ? entry->due_ns : first_due_ns;
    }
    /* At random, so as not to fall in step with the program. */
    int64_t rest_ns = most(period_ns, cost_ns * REST_FACTOR);
    next_round_ns = now_ns + rest_ns / 2 + rest_ns * (random() % 1024) / 1024;
    next_round_ns = first_due_ns > next_round_ns ? first_due_ns : next_round_ns;
}

void wall_sleep(int64_t limit_ns)
{
    if (!lives.count) {
        recording_sleep(limit_ns);
        return;
    }
    uint64_t now_ns = recording_now(), end_ns = now_ns + limit_ns;
    for (;; now_ns = recording_now()) {
        if (now_ns >= next_round_ns)
            look_round(now_ns);
        bool is_last = next_round_ns >= end_ns;
        if (recording_sleep((int64_t)((is_last ? end_ns : next_round_ns) - recording_now())) || is_last)
            return;
    }
}

static void begin(struct thread *thread, uint64_t since_ns)
{
    thread->life = life_begin(thread, since_ns);
    thread->life->index = lives.count;
    array_push(&lives, (struct appointment){ 0, thread->life });
    next_round_ns = next_round_ns < since_ns + MILLISECOND ? next_round_ns : since_ns + MILLISECOND;
}

static void finish(struct life *life, uint64_t end_ns, int64_t cpu_ns)
{
    lives.items[life->index] = lives.items[--lives.count];
    lives.items[life->index].life->index = life->index;
    life->thread->life = NULL;
    life_end(life, end_ns, cpu_ns);
}

static bool is_wanted(const struct process *process)
{
    return process->shared && atomic_load(&process->shared->modes) & MODE_WALL;
}

void wall_begin_thread(struct thread *thread)
{
    if (thread->process->has_wall || (is_wanted(thread->process) && thread->process->threads.count == 1)) {
        thread->process->has_wall = true;
        begin(thread, thread->start_ns);
    }
}

void wall_end_thread(struct thread *thread, int64_t cpu_ns)
{
    if (thread->life)
        finish(thread->life, thread->end_ns, cpu_ns);
}

static void end_process(struct process *process, uint64_t end_ns)
{
    array_each(thread, &process->threads)
        if ((*thread)->life)
            finish((*thread)->life, (*thread)->life->gone_ns ?: end_ns, 0);
    target_close(process->target);
    process->target = NULL;
    process->has_wall = false;
}

void wall_follow(void)
{
    array_each(item, &processes) {
        struct process *process = *item;
        if (process->has_wall && !is_wanted(process)) {
            end_process(process, process->is_ended ? process->end_ns : recording_now());
        } else if (!process->has_wall && is_wanted(process)) {
            process->has_wall = true;
            array_each(slot, &process->slots)
                if ((*slot)->thread && !(*slot)->thread->end_ns)
                    begin((*slot)->thread, recording_now());
        }
    }
}

bool wall_name_is_due(const struct thread *thread)
{
    struct life *life = thread->life;
    if (!life || !life->call)
        return true;
    /* Another thread may name it, most likely soon after its start. */
    int64_t idle_ns = (int64_t)(life->named_ns - life->still_since_ns);
    if ((int64_t)(life->looked_ns - life->named_ns) < 3 * idle_ns)
        return false;
    life->named_ns = life->looked_ns;
    return true;
}

void wall_settle(struct process *process, bool whole)
{
    if (!process->has_wall)
        return;
    array_each(item, &process->threads) {
        struct life *life = (*item)->life;
        if (life && (*item)->has_left)
            finish(life, 0, 0);
        else if (life)
            life_settle(life, whole);
    }
}
