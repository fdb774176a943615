/* ringprof_monitor.h: a monitor is a fold over the events of a recording, while it runs.
 *
 * Define the functions at the end of this file, and pass the source or a shared object to `ringprof collect`.
 * A monitor runs in a process of its own, on one thread. For C99 and C++11 or later. */
#ifndef RINGPROF_MONITOR_H
#define RINGPROF_MONITOR_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add kinds, and fields at the end of an event. */
enum ringprof_event_kind {
    RINGPROF_EVENT_SAMPLE,  /* The thread was running. `weight` is CPU nanoseconds. */
    RINGPROF_EVENT_ALLOC,   /* malloc, new and the like. A realloc is a free and an allocation. */
    RINGPROF_EVENT_FREE,    /* Of a block that the monitor has seen, with that block's size and stack. */
    RINGPROF_EVENT_RESTORE, /* A realloc failed: the block that this thread freed last is live after all. */
    RINGPROF_EVENT_MAP,     /* The same as ALLOC and FREE, for memory straight from the kernel, */
    RINGPROF_EVENT_UNMAP,
    RINGPROF_EVENT_POOL_ALLOC, /* and for ringprof_pool_alloc() and ringprof_pool_free(). */
    RINGPROF_EVENT_POOL_FREE,
    RINGPROF_EVENT_TIMER_START, /* `timer` is the one that starts or stops. */
    RINGPROF_EVENT_TIMER_STOP,
    RINGPROF_EVENT_LOCK_WAIT,  /* A wait for a lock has ended. `weight` is its nanoseconds. */
    RINGPROF_EVENT_PROCESS_END /* It has ended, or run another program. Its blocks are gone. */
};

struct ringprof_frame {
    const char *function; /* Demangled, or "[unknown]". */
    const char *file;     /* "" if unknown. */
    const char *module;   /* The path of the program or library. */
    uint32_t line;
};

struct ringprof_stack {
    size_t depth;
    const struct ringprof_frame *frames; /* Innermost first, inlined functions included. */
};

/* An event is valid during the call that gets it. Strings and stacks last as long as the monitor. */
struct ringprof_event {
    enum ringprof_event_kind kind;
    uint32_t process, thread; /* The kernel's ids. */
    uint32_t stack;           /* Equal numbers are equal stacks. 0: none. */
    uint64_t time;     /* Nanoseconds since the recording began, when the collector took the event in. */
    uint64_t address;  /* Of the block. */
    uint64_t size;     /* The requested bytes. */
    uint64_t weight;   /* What the event adds to the profile: nanoseconds, or bytes. */
    const char *timer; /* The thread's innermost running timer, or "". */
    struct ringprof_stack (*name_stack_)(uint32_t stack);
};

/* The names of an event's `stack`, which may be one that was kept from an earlier event. The first call reads
 * debug information, so a monitor that wants no names pays for none. */
static inline struct ringprof_stack ringprof_stack_names(const struct ringprof_event *event, uint32_t stack)
{
    return event->name_stack_(stack);
}

enum ringprof_next { RINGPROF_CONTINUE, RINGPROF_STOP };

#pragma GCC visibility push(default)

/* Returns the accumulator. */
void *monitor_initialize(void);

/* Gets each event in turn. RINGPROF_STOP ends this monitor, and nothing else. */
enum ringprof_next monitor_filter(const struct ringprof_event *event, void *accumulator);

/* Optional. Runs after the last event. What it writes is stored in the profile. */
void monitor_post_process(void *accumulator, FILE *result);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
