#include "collector/monitors/monitors.h"
#include "collector/output/notes.h"
#include "collector/timers/tally.h"

#include <fnmatch.h>

struct timer_catalog timer_catalog;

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

void timers_finish(void)
{
    const char *list = recording.settings.timers;
    size_t index = 0;
    for (struct bytes item; list && list_next(&list, ",", &item); index++)
        if (index >= has_matched.count || !has_matched.items[index])
            note_text(NULL, "no recorded timer matches \"%.*s\" in --timers (RINGPROF_TIMERS)",
                      (int)item.size, (const char *)item.data);
}

static void take_name(struct process *process, uint32_t id, const uint64_t *event, uint64_t head)
{
    array_extend(&process->timer_names, id + 1);
    if (process->timer_names.items[id])
        return;
    char *text = xstrndup((const char *)(event + 1), (event_words(head) - 1) * sizeof *event);
    process->timer_names.items[id] = is_on(text) ? intern_add(&timer_catalog.names, text) : 0;
    free(text);
}

/* 0 for a timer that is switched off. */
static uint32_t name_of(const struct process *process, uint32_t id)
{
    return id < process->timer_names.count ? process->timer_names.items[id] : 0;
}

static uint32_t enter(uint32_t place, uint32_t name, uint64_t ticks)
{
    place = timer_tree_enter(&timer_catalog.tree, place, name);
    array_extend(&timer_catalog.first_ticks, place + 1);
    uint64_t *first = &timer_catalog.first_ticks.items[place];
    if (!*first || ticks < *first)
        *first = ticks;
    return place;
}

static __attribute__((cold)) uint32_t learn_step(struct thread *thread, uint32_t from, uint32_t id,
                                                 uint64_t ticks)
{
    struct thread_timers *timers = thread->timers;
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

static __attribute__((cold)) void tell_monitors(struct thread *thread, enum ringprof_event_kind kind,
                                                uint32_t step)
{
    thread->timer = thread->timers->tallies.items[step >> STEP_SHIFT].place;
    monitors_feed(kind, thread, 0, 0, 0, 0);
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
    struct thread_timers *timers = thread->timers;
    timers->ticks = motion.ticks;
    timers->running.count = motion.depth + 1;
    thread->timer = timers->tallies.items[motion.step >> STEP_SHIFT].place;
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
    if (unlikely(monitors_are_fed))
        tell_monitors(thread, RINGPROF_EVENT_TIMER_START, step);
}

static inline void stop(struct thread *thread, struct thread_timers *timers, struct motion *motion,
                        uint32_t depth)
{
    for (; motion->depth > depth; motion->step = timers->running.items[--motion->depth]) {
        if (!(motion->step & STEP_ON))
            continue;
        tally_touch(timers, motion->step >> STEP_SHIFT)->resident_bytes = timers->resident_bytes;
        if (unlikely(monitors_are_fed))
            tell_monitors(thread, RINGPROF_EVENT_TIMER_STOP, motion->step);
    }
}

void tally_stop(struct thread *thread, uint32_t depth, uint64_t ticks)
{
    struct motion motion = motion_of(thread->timers);
    charge(thread->timers, &motion, ticks);
    stop(thread, thread->timers, &motion, depth);
    come_to_rest(thread, motion);
}

static struct thread_timers *timers_of(struct thread *thread)
{
    if (unlikely(!thread->timers)) {
        thread->timers = xcalloc(1, sizeof *thread->timers);
        array_extend(&thread->timers->tallies, 1);
        array_extend(&thread->timers->running, 1);
    }
    return thread->timers;
}

size_t timers_take_changes(struct thread *thread, const uint64_t *events, size_t words)
{
    struct thread_timers *timers = timers_of(thread);
    struct motion motion = motion_of(timers);
    size_t taken = 0;
    for (; taken + 2 <= words; taken += 2) {
        uint64_t head = *(const volatile uint64_t *)&events[taken];
        bool starts =
            (uint32_t)head == event_head(EVENT_TIMER_START, 2, 0) && motion.depth < TIMER_MAX_RUNNING;
        if (!starts && (uint32_t)head != event_head(EVENT_TIMER_STOP, 2, 0))
            break;
        charge(timers, &motion, events[taken + 1]);
        if (starts)
            start(thread, timers, &motion, event_value(head));
        else
            stop(thread, timers, &motion, event_value(head));
    }
    come_to_rest(thread, motion);
    return taken;
}

bool timers_take_fact(struct thread *thread, const uint64_t *event, uint64_t head)
{
    struct thread_timers *timers = timers_of(thread);
    uint32_t kind = event_kind(head), id = event_value(head);
    if (kind == EVENT_TIMER_RESIDENT)
        timers->resident_bytes = (event[1] & ((UINT64_C(1) << 56) - 1)) ?: thread->process->resident_bytes;
    else if (kind == EVENT_TIMER_NAME && id <= TIMER_MAX_COUNT)
        take_name(thread->process, id, event, head);
    else if (kind != EVENT_TIMER_INHERIT)
        return false;
    else if (name_of(thread->process, id))
        timers->base = enter(timers->base, name_of(thread->process, id), UINT64_MAX);
    return true;
}

const char *timers_name(uint32_t place)
{
    return place ? intern_text(&timer_catalog.names, timer_catalog.tree.places.items[place].name) : "";
}

void timers_release(struct thread *thread)
{
    struct thread_timers *timers = thread->timers;
    if (!timers)
        return;
    array_free(&timers->tallies);
    array_free(&timers->running);
    array_free(&timers->dirty);
    idmap_free(&timers->by_place);
    idmap_free(&timers->steps);
    free(timers);
    thread->timers = NULL;
}
