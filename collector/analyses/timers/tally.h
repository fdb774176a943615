/* tally.h: the timers analysis's state. */
#pragma once

#include "collector/events/stage.h"
#include "collector/store/labels.h"

/* One thread's time at one place of the tree, in this slice. */
struct tally {
    uint32_t place;
    bool is_dirty;
    int64_t self_ticks; /* Below zero if the last slice took it to be running when it had stopped. */
    uint64_t calls, self_ns, inclusive_ns;
    uint64_t resident_bytes; /* 0: it has not stopped. */
};

struct thread_timers {
    ARRAY(struct tally) tallies; /* Item 0 is outside the thread's own timers. */
    ARRAY(uint32_t) running;     /* The tally after each start, and before the first. */
    ARRAY(uint32_t) dirty;
    struct idmap by_place;
    struct idmap steps; /* From a tally and the program's id for a timer. */
    uint32_t base;      /* The place where its creator was. */
    uint64_t ticks;     /* Up to here, time has been charged. */
    uint64_t resident_bytes;
};

struct process_timers {
    ARRAY(uint32_t) names; /* By the process's own ids. 0: it is switched off. */
};

extern const struct stage timers_analysis;
STAGE_STATE(timers_analysis, process, struct process_timers, process_timers)
STAGE_STATE(timers_analysis, thread, struct thread_timers, thread_timers)

extern ARRAY(uint64_t) first_ticks; /* When each label was first entered. */

static inline struct tally *tally_touch(struct thread_timers *timers, uint32_t index)
{
    struct tally *tally = &timers->tallies.items[index];
    if (unlikely(!tally->is_dirty)) {
        tally->is_dirty = true;
        array_push(&timers->dirty, index);
    }
    return tally;
}

/* Charges the innermost running timer up to `ticks`, and then leaves `depth` of them running. */
void tally_stop(struct thread *thread, uint32_t depth, uint64_t ticks);

/* Adds the process's totals to the slice. */
void totals_end_slice(struct process *process, const struct slice *slice);
