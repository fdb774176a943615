/* events.h: what the rings carry. An event is a head word, the words that its kind lists, and for some kinds
 * the frames that are new since the ring's previous stack, outermost first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
    EVENT_PAD, /* The rest of the lap is unused. */

    /* In the ring of the thread's signal handler. */
    EVENT_SAMPLE, /* value: enum sample_flag. Weight in nanoseconds; time; frames. */

    /* In either ring. */
    EVENT_PLACE, /* A runtime's frame; its struct runtime_place. Another ring may use the frame first. */
    EVENT_THREAD_NAME, /* What a runtime calls the thread. */

    /* In the ring of its hooks. */
    EVENT_THREAD_START, /* value: tid. The other ring's head; time; CPU time; two words of name; pthread_t. */
    EVENT_THREAD_END,   /* The same. The thread may still send a little. */
    EVENT_ARGUMENTS,    /* value: size in bytes. The bytes. */
    EVENT_CHILD,        /* value: pid of a child that has yet to join. Whether it has our variables. */
    EVENT_LOCK_WAIT,    /* Time; the lock; a last frame or 0; frames. The thread blocks from then on. */
    EVENT_LOCK_WAITED,  /* value: the ticket of the release, or 0. Time, or 0 if the call was refused. */
    EVENT_LOCK_RELEASE, /* value: a new ticket. Time; the lock's previous one; a last frame or 0; frames. */
    EVENT_WAKE, /* value: a size. Time; an address; 0; frames. The threads that sleep on a futex there wake.
                 */
    /* value: how many threads an OpenMP region has. Ticks since they last met at a barrier; how many of those
     * they were busy for on average; the most that one was; frames. */
    EVENT_PHASE,
    EVENT_SITE, /* value: an id that the ring's latest stack has from now on. The bytes that sites take. */

    /* Of named timers, in the same ring. */
    EVENT_TIMER_START,    /* value: the process's id for the timer. Ticks. */
    EVENT_TIMER_STOP,     /* value: how many are left running. Ticks. */
    EVENT_TIMER_NAME,     /* value: id. The name, before the ring's first use of that id. */
    EVENT_TIMER_INHERIT,  /* value: id of the next timer inwards that the thread's creator ran. Nothing. */
    EVENT_TIMER_RESIDENT, /* The process's resident bytes. */
    EVENT_TIMER_SAMPLES,  /* The head of the other ring. */

    /* Heap events. value: the number of the thread's turn at the process's heap. */
    EVENT_FREE,           /* Address. Also the first half of a realloc. */
    EVENT_ALLOCATE_AGAIN, /* The size above the address. Its stack is a site's, and stays out of the ring's.
                           */
    EVENT_ALLOCATE,       /* Address; size; frames. */
    EVENT_RESIZE_FAILED,  /* Address. The block that this thread freed last is live after all. */
    EVENT_UNMAP,          /* Address; size. */
    EVENT_REMAP,          /* Address; size; frames. Where the range that this thread is moving has gone. */
    EVENT_RESERVE,        /* Address; size; frames. Address space that cannot be used yet. */
    EVENT_COMMIT,         /* Address of a page, plus an enum range_change; size. */
    /* A free or an EVENT_ALLOCATE_AGAIN in one word: see event_short(). Its turn, and the upper half of its
     * address, are those of the ring's previous heap event. */
    EVENT_SHORT,

    EVENT_KIND_COUNT,
};

enum range_change {
    RANGE_OPENED,    /* It can be used. */
    RANGE_CLOSED,    /* It cannot, but keeps its pages. */
    RANGE_EMPTIED,   /* Its pages are gone, and come back when they are touched. */
    RANGE_OFFERED,   /* The same, but they stay until the kernel needs them. */
    RANGE_REMOVED,   /* Emptied, even if it is shared. */
    RANGE_SHARED,    /* It has just been mapped so. */
    RANGE_MOVING,    /* The first half of an mremap. */
    RANGE_MOVED_OUT, /* Likewise, but it stays mapped, and empty. */
    RANGE_LAST_LOOK, /* No range. The program is about to end, and waits until this has been read. */

    RANGE_CHANGE_MASK = 15,
};

enum sample_flag {
    SAMPLE_OURS = 1 << 0,  /* It interrupted the profiler's own work. */
    SAMPLE_FIRST = 1 << 1, /* A thread's first tick, which may outweigh the thread's whole life. */
    SAMPLE_TICK = 1 << 2,  /* From the CPU timer, and not from the perf clock. */
    /* These were let through by a hook, and are the program's own time. */
    SAMPLE_HELD = 1 << 3,   /* Held back during the call that the hook stands for. */
    SAMPLE_FORK = 1 << 4,   /* The same in a fork handler, which has one more frame between it and fork(). */
    SAMPLE_POLLED = 1 << 5, /* Time that dodged the ticks, found as the thread read its CPU clock. */

    SAMPLE_KERNEL = 1 << 6, /* With no stack: the kernel's share, where timers run on user time alone. */
};

/* To add to the head of an EVENT_FREE: sampling has passed over an allocation since the thread's last
 * recorded one. */
enum { EVENT_AFTER_OTHERS = 1 << 7 };

enum { AGAIN_ADDRESS_BITS = 48, SITE_COUNT = 4096, SHORT_SIZES = 8192 };

enum { EVENT_MAX_WORDS = 4095, EVENT_MAX_DEPTH = 3072 };

enum { TIMER_MAX_COUNT = 1 << 20, TIMER_MAX_RUNNING = 1 << 20 }; /* In a process, and on a thread. */

/* A frame is a module's number, or 0 for code outside any module, above an address. */
enum { FRAME_MODULE_SHIFT = 48 };

/* A stack that is too deep keeps some outermost frames, then has this one, then its innermost. */
#define FRAME_ELIDED ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1)

/* Ends the stack of a wait for a runtime's global lock. */
#define FRAME_GIL (FRAME_ELIDED - 1)

/* Before the entry of an OpenMP region's body. The second says that the thread is at one of its barriers. */
#define FRAME_REGION (FRAME_ELIDED - 2)
#define FRAME_BARRIER (FRAME_ELIDED - 3)

/* No module's number reaches the top bit. With that, a frame is a runtime's: see runtime_place_id(). */
static inline bool frame_is_of_runtime(uint64_t frame)
{
    return frame >> 63;
}

static inline uint64_t event_head(enum event_kind kind, uint32_t words, uint32_t value)
{
    return kind | words << 8 | value * (UINT64_C(1) << 32);
}

/* To add to a head: the stack begins with `kept` frames of the ring's previous one. */
static inline uint64_t event_stack_bits(uint32_t kept, bool truncated)
{
    return kept << 20 | (uint32_t)truncated << 7;
}

/* The same bits, of an EVENT_ALLOCATE_AGAIN. */
static inline uint64_t event_site_bits(uint32_t site)
{
    return event_stack_bits(site, false);
}

/* Site 0 makes it a free. */
static inline uint64_t event_short(uint64_t address, uint32_t size, uint32_t site)
{
    return address << 32 | event_site_bits(site) | size << 7 | EVENT_SHORT;
}

static inline uint32_t event_short_size(uint64_t head)
{
    return head >> 7 & (SHORT_SIZES - 1);
}

/* To add to a heap event's head. */
static inline uint64_t event_space_bits(uint32_t space)
{
    return space << 5;
}

enum { EVENT_SORT_MASK = 127 }; /* The kind and the space. */

static inline uint32_t event_kind(uint64_t head)
{
    return head & 31;
}

static inline bool event_is_of_heap(uint64_t head)
{
    return event_kind(head) >= EVENT_FREE;
}

static inline uint32_t event_space(uint64_t head)
{
    return head >> 5 & 3;
}

static inline bool event_truncated(uint64_t head)
{
    return head >> 7 & 1;
}

/* The head included. */
static inline uint32_t event_words(uint64_t head)
{
    return event_kind(head) == EVENT_SHORT ? 1 : head >> 8 & EVENT_MAX_WORDS;
}

static inline uint32_t event_kept(uint64_t head)
{
    return (uint32_t)head >> 20;
}

static inline uint32_t event_value(uint64_t head)
{
    return head >> 32;
}
