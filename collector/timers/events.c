#include "collector/monitors/monitors.h"
#include "collector/timers/tally.h"

#include <fnmatch.h>

struct timer_catalog timer_catalog;

/* A step is a tally shifted past these. */
enum { STEP_KNOWN = 1, STEP_ON = 2, STEP_SHIFT = 2 };

/* The last item of the setting that matches decides. */
static bool is_on(const char *name)
{
    bool on = true;
    const char *list = recording.settings.timers;
    for (struct bytes item; list && list_next(&list, ",", &item);) {
        char *text = xstrndup(item.data, item.size), *glob = text + (*text == '+' || *text == '-');
        glob += strspn(glob, " \t");
        if (strcasecmp(glob, name) == 0 || fnmatch(glob, name, FNM_CASEFOLD) == 0)
            on = *text != '-';
        free(text);
    }
    return on;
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

static inline uint32_t charge(struct thread_timers *timers, uint64_t ticks)
{
    uint32_t innermost = timers->running.items[timers->running.count - 1] >> STEP_SHIFT;
    struct tally *tally = tally_touch(timers, innermost);
    tally->self_ticks = (int64_t)(tally->self_ticks + (ticks - timers->ticks));
    timers->ticks = ticks;
    return innermost;
}

static inline void start(struct thread *thread, uint32_t id, uint64_t ticks)
{
    struct thread_timers *timers = thread->timers;
    uint32_t from = charge(timers, ticks);
    uint32_t step = idmap_get(&timers->steps, from, id) ?: learn_step(thread, from, id, ticks);
    array_push(&timers->running, step);
    if (!(step & STEP_ON))
        return;
    struct tally *tally = tally_touch(timers, step >> STEP_SHIFT);
    tally->calls++;
    thread->timer = tally->place;
    if (unlikely(monitors_are_fed))
        monitors_feed(RINGPROF_EVENT_TIMER_START, thread, 0, 0, 0, 0);
}

void tally_stop(struct thread *thread, uint32_t depth, uint64_t ticks)
{
    struct thread_timers *timers = thread->timers;
    charge(timers, ticks);
    while (timers->running.count - 1 > depth) {
        uint32_t step = timers->running.items[--timers->running.count];
        if (!(step & STEP_ON))
            continue;
        tally_touch(timers, step >> STEP_SHIFT)->resident_bytes = timers->resident_bytes;
        if (unlikely(monitors_are_fed))
            monitors_feed(RINGPROF_EVENT_TIMER_STOP, thread, 0, 0, 0, 0);
        thread->timer =
            timers->tallies.items[timers->running.items[timers->running.count - 1] >> STEP_SHIFT].place;
    }
}

static __attribute__((cold)) void begin(struct thread *thread)
{
    thread->timers = xcalloc(1, sizeof *thread->timers);
    array_extend(&thread->timers->tallies, 1);
    array_extend(&thread->timers->running, 1);
}

bool timers_take(struct thread *thread, const uint64_t *event, uint64_t head)
{
    if (unlikely(!thread->timers))
        begin(thread);
    struct thread_timers *timers = thread->timers;
    uint32_t kind = event_kind(head), value = event_value(head);
    if (kind == EVENT_TIMER_STOP)
        tally_stop(thread, value, event[1]);
    else if (kind == EVENT_TIMER_START && timers->running.count <= TIMER_MAX_RUNNING)
        start(thread, value, event[1]);
    else if (kind == EVENT_TIMER_RESIDENT)
        timers->resident_bytes = event[1] & ((UINT64_C(1) << 56) - 1);
    else if (kind == EVENT_TIMER_NAME && value <= TIMER_MAX_COUNT)
        take_name(thread->process, value, event, head);
    else if (kind != EVENT_TIMER_INHERIT)
        return false;
    else if (name_of(thread->process, value))
        timers->base = enter(timers->base, name_of(thread->process, value), UINT64_MAX);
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
