/* timers.c: follows each thread's named timers, and keeps its label current. Only self time is measured.
 * Inclusive time is the sum below a place, so the two always agree. */
#include "collector/analyses/timers/tally.h"
#include "collector/store/records.h"
#include "collector/system/counter.h"

#include <fnmatch.h>

__typeof__(first_ticks) first_ticks;

/* A step is a tally shifted past these. */
enum { STEP_KNOWN = 1, STEP_ON = 2, STEP_SHIFT = 2 };

static ARRAY(bool) has_matched; /* By item of the setting. */

/* The last item of the setting that matches decides. */
static bool is_on(const char *name)
{
    bool on = true;
    const char *list = recording.settings.timers;
    size_t index = 0;
    for (struct bytes item; list && list_next(&list, ",", &item); index++) {
        char *text = xstrndup(item.data, item.size), *glob = text + (*text == '+' || *text == '-');
        glob += strspn(glob, " \t");
        if (strcasecmp(glob, name) == 0 || fnmatch(glob, name, FNM_CASEFOLD) == 0) {
            on = *text != '-';
            array_extend(&has_matched, index + 1);
            has_matched.items[index] = true;
        }
        free(text);
    }
    return on;
}

static bool has_last_word(void)
{
    return recording.settings.timers;
}

static void finish(void)
{
    const char *list = recording.settings.timers;
    size_t index = 0;
    for (struct bytes item; list && list_next(&list, ",", &item); index++)
        if (index >= has_matched.count || !has_matched.items[index])
            note_text(NULL, "no recorded timer matches \"%.*s\" in --timers (RINGPROF_TIMERS)",
                      (int)item.size, (const char *)item.data);
}

static void on_timer_name(struct process *process, uint32_t id, const char *name)
{
    struct process_timers *timers = process_timers(process);
    array_extend(&timers->names, id + 1);
    if (!timers->names.items[id] && is_on(name))
        timers->names.items[id] = intern_add(&labels.names, name);
}

/* 0 for a timer that is switched off. */
static uint32_t name_of(struct process *process, uint32_t id)
{
    return id < process_timers(process)->names.count ? process_timers(process)->names.items[id] : 0;
}

static uint32_t enter(uint32_t place, uint32_t name, uint64_t ticks)
{
    place = timer_tree_enter(&labels.tree, place, name);
    array_extend(&first_ticks, place + 1);
    uint64_t *first = &first_ticks.items[place];
    if (!*first || ticks < *first)
        *first = ticks;
    return place;
}

static __attribute__((cold)) uint32_t learn_step(struct thread *thread, uint32_t from, uint32_t id,
                                                 uint64_t ticks)
{
    struct thread_timers *timers = thread_timers(thread);
    uint32_t name = name_of(thread->process, id), step = from << STEP_SHIFT | STEP_KNOWN;
    if (name) {
        uint32_t place = enter(from ? timers->tallies.items[from].place : timers->base, name, ticks);
        uint32_t *tally = idmap_at(&timers->by_place, 0, place);
        if (!*tally) {
            *tally = timers->tallies.count;
            array_push(&timers->tallies, (struct tally){ .place = place });
        }
        step = *tally << STEP_SHIFT | STEP_KNOWN | STEP_ON;
    }
    return *idmap_at(&timers->steps, from, id) = step;
}

static __attribute__((cold)) void observe(struct thread *thread, enum ringprof_event_kind kind, uint32_t step)
{
    thread->label = thread_timers(thread)->tallies.items[step >> STEP_SHIFT].place;
    observer(kind, thread, 0, 0, 0, 0);
}

/* The part of a thread's state that each start and stop needs, for the compiler to keep in registers. */
struct motion {
    uint64_t ticks;
    size_t depth;
    uint32_t step; /* The innermost. */
};

static inline struct motion motion_of(const struct thread_timers *timers)
{
    size_t depth = timers->running.count - 1;
    return (struct motion){ timers->ticks, depth, timers->running.items[depth] };
}

static inline void come_to_rest(struct thread *thread, struct motion motion)
{
    struct thread_timers *timers = thread_timers(thread);
    timers->ticks = motion.ticks;
    timers->running.count = motion.depth + 1;
    thread->label = timers->tallies.items[motion.step >> STEP_SHIFT].place;
}

static inline void charge(struct thread_timers *timers, struct motion *motion, uint64_t ticks)
{
    struct tally *tally = tally_touch(timers, motion->step >> STEP_SHIFT);
    tally->self_ticks = (int64_t)(tally->self_ticks + (ticks - motion->ticks));
    motion->ticks = ticks;
}

static inline void start(struct thread *thread, struct thread_timers *timers, struct motion *motion,
                         uint32_t id)
{
    uint32_t from = motion->step >> STEP_SHIFT;
    uint32_t step = idmap_get(&timers->steps, from, id) ?: learn_step(thread, from, id, motion->ticks);
    if (unlikely(++motion->depth == timers->running.capacity))
        array_reserve(&timers->running, motion->depth + 1);
    timers->running.items[motion->depth] = motion->step = step;
    if (!(step & STEP_ON))
        return;
    tally_touch(timers, step >> STEP_SHIFT)->calls++;
    if (unlikely(observer))
        observe(thread, RINGPROF_EVENT_TIMER_START, step);
}

static inline void stop(struct thread *thread, struct thread_timers *timers, struct motion *motion,
                        uint32_t depth)
{
    for (; motion->depth > depth; motion->step = timers->running.items[--motion->depth]) {
        if (!(motion->step & STEP_ON))
            continue;
        tally_touch(timers, motion->step >> STEP_SHIFT)->resident_bytes = timers->resident_bytes;
        if (unlikely(observer))
            observe(thread, RINGPROF_EVENT_TIMER_STOP, motion->step);
    }
}

void tally_stop(struct thread *thread, uint32_t depth, uint64_t ticks)
{
    struct motion motion = motion_of(thread_timers(thread));
    charge(thread_timers(thread), &motion, ticks);
    stop(thread, thread_timers(thread), &motion, depth);
    come_to_rest(thread, motion);
}

static void on_timers(struct thread *thread, const struct timer_event *events, size_t count)
{
    struct thread_timers *timers = thread_timers(thread);
    array_extend(&timers->tallies, 1);
    array_extend(&timers->running, 1);
    struct motion motion = motion_of(timers);
    for (const struct timer_event *event = events; event < events + count; event++) {
        if (event->kind == TIMER_START && motion.depth < TIMER_MAX_RUNNING) {
            charge(timers, &motion, event->value);
            start(thread, timers, &motion, event->id);
        } else if (likely(event->kind == TIMER_STOP)) {
            charge(timers, &motion, event->value);
            stop(thread, timers, &motion, event->id);
        } else if (event->kind == TIMER_RESIDENT) {
            timers->resident_bytes = recording_clamp(event->value);
        } else if (event->kind == TIMER_INHERIT && name_of(thread->process, event->id)) {
            timers->base = enter(timers->base, name_of(thread->process, event->id), UINT64_MAX);
        }
    }
    come_to_rest(thread, motion);
}

static void free_thread(struct thread *thread)
{
    struct thread_timers *timers = thread_timers_if_any(thread);
    if (!timers)
        return;
    array_free(&timers->tallies);
    array_free(&timers->running);
    array_free(&timers->dirty);
    idmap_free(&timers->by_place);
    idmap_free(&timers->steps);
}

static void free_process(struct process *process)
{
    if (process_timers_if_any(process))
        array_free(&process_timers(process)->names);
}

const struct stage timers_analysis = {
    .begin_poll = counter_mark,
    .on_timer_name = on_timer_name,
    .on_timers = on_timers,
    .end_slice = totals_end_slice,
    .has_last_word = has_last_word,
    .finish = finish,
    .free_thread = free_thread,
    .free_process = free_process,
};
