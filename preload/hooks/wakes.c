#include "preload/hooks/wakes.h"

#include "preload/hooks/holders.h"
#include "preload/hooks/stack_event.h"
#include "preload/next.h"

#include <errno.h>

enum { PLACE_BITS = 8 };

/* Wakes that follow each other faster end no wait that is long enough to be seen by itself. */
#define LEAST_GAP_NS (MILLISECOND / 4)

/* Shared by the objects whose addresses have the same hash. */
static _Atomic int64_t announced_ns[1 << PLACE_BITS];

void wakes_announce(const void *object, uint32_t size, struct unwind_caller caller)
{
    _Atomic int64_t *latest_ns = &announced_ns[lock_hash(object) >> (64 - PLACE_BITS)];
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!local.thread || local.inside ||
        now_ns - atomic_load_explicit(latest_ns, memory_order_relaxed) < LEAST_GAP_NS)
        return;
    atomic_store_explicit(latest_ns, now_ns, memory_order_relaxed);
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    emit_stack_event(local.thread, event_head(EVENT_WAKE, 0, size),
                     (uint64_t[]){ now_ns, (uintptr_t)object, 0 }, 3, caller);
    inside_leave(before);
    errno = saved_errno;
}

/* Our own futexes are shared ones, and pass by. */
long wakes_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_wake = (int)b == FUTEX_WAKE_PRIVATE || (int)b == FUTEX_WAKE_BITSET_PRIVATE;
    if (is_wake && process.modes && !process.has_raw_threads && process_records(MODE_LOCKS))
        wakes_announce((const void *)a, sizeof(uint32_t), UNWIND_CALLER());
    return next.syscall(number, a, b, c, d, e, f);
}
