/* tally.h: what the two halves of timers.h share. */
#pragma once

#include "collector/timers/timers.h"
#include "common/base/intern.h"
#include "common/format/timer_tree.h"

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

extern struct timer_catalog {
    struct timer_tree tree;
    struct intern names;
    ARRAY(uint64_t) first_ticks; /* By place. */
} timer_catalog;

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
