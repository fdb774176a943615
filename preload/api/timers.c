/* timers.c: keeps each thread's running timers, and sends their starts and stops through its hook ring. */
#include "common/protocol/ticks.h"
#include "preload/api/api.h"
#include "preload/ring/emit.h"
#include "preload/session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_INHERITED = 64, NAMED_COUNT = 256, FIRST_CAPACITY = 64, MAX_NAME_BYTES = 1024 };

struct running {
    const struct ringprof_timer *timer;
    size_t token;     /* Tells this start from all others. Its low bits are the depth. */
    uintptr_t sp, pc; /* Of a block's start. 0 for ringprof_timer_start(), which may outlast its caller. */
};

struct thread_timers {
    pid_t tid; /* Any other thread has to begin before it uses these. */
    uint32_t depth, capacity;
    uint32_t inherited_count;
    bool is_handed_over;
    size_t starts;
    uint64_t samples_position, resident_ticks;
    const struct ringprof_timer *inherited[MAX_INHERITED];
    uint32_t named[NAMED_COUNT]; /* Ids whose names went through this ring, each at its remainder. */
    struct running running[];
};

static size_t bytes_for(uint32_t capacity)
{
    return sizeof(struct thread_timers) + capacity * sizeof(struct running);
}

static __attribute__((cold)) bool grow(struct thread *thread)
{
    int saved_errno = errno;
    struct thread_timers *old = thread->timers, *grown = NULL;
    uint32_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
    if (!old)
        grown = pages_map(bytes_for(capacity));
    else if (capacity <= TIMER_MAX_RUNNING)
        grown =
            (void *)syscall(SYS_mremap, old, bytes_for(old->capacity), bytes_for(capacity), MREMAP_MAYMOVE);
    errno = saved_errno;
    if (!grown || grown == MAP_FAILED)
        return false;
    grown->capacity = capacity;
    thread->timers = grown;
    return true;
}

static __attribute__((cold)) void count_loss(void)
{
    if (process.shared)
        atomic_fetch_add(&process.shared->lost_timer_events, 1);
}

static inline void send_word(struct thread *thread, enum event_kind kind, uint32_t value, uint64_t word)
{
    uint64_t *event = emit_reserve(thread, &thread->hooks, 2);
    if (unlikely(!event)) {
        count_loss();
        return;
    }
    event[1] = word;
    emit_commit(&thread->hooks, event, event_head(kind, 2, value));
}

static inline void send_name(struct thread *thread, const struct ringprof_timer *timer)
{
    uint32_t *named = &thread->timers->named[timer->id % NAMED_COUNT];
    if (likely(*named == timer->id))
        return;
    size_t size = strnlen(timer->name, MAX_NAME_BYTES - 1) + 1;
    if (emit_event(thread, EVENT_TIMER_NAME, timer->id, timer->name, size))
        *named = timer->id;
}

/* Samples travel in the other ring, so the collector has to be told which came before the timer changes. */
static inline void send_change(struct thread *thread, enum event_kind kind, uint32_t value, uint64_t ticks)
{
    uint64_t position = thread->samples.writer.position;
    if (unlikely(position != thread->timers->samples_position))
        send_word(thread, EVENT_TIMER_SAMPLES, 0, thread->timers->samples_position = position);
    send_word(thread, kind, value, ticks);
}

/* Read here, because by the time that the collector could, a phase may have freed all that it used. It
 * sends 0 where a seccomp filter or a chroot hides the file, and the collector's last look has to do. */
static __attribute__((cold)) void send_resident(struct thread *thread)
{
    int saved_errno = errno;
    char text[64];
    text_read("/proc/self/statm", text, sizeof text);
    const char *second = strchr(text, ' ');
    send_word(thread, EVENT_TIMER_RESIDENT, 0, second ? strtoull(second, NULL, 10) * getpagesize() : 0);
    errno = saved_errno;
}

static inline uint64_t now(void)
{
    return ticks_now(session.settings.has_counter);
}

/* Introduces the thread's timers to a collector that knows nothing of them. */
static void introduce(struct thread *thread)
{
    struct thread_timers *timers = thread->timers;
    timers->tid = thread->tid;
    timers->samples_position = timers->resident_ticks = 0;
    memset(timers->named, 0, sizeof timers->named);
    for (uint32_t i = 0; i < timers->inherited_count; i++) {
        send_name(thread, timers->inherited[i]);
        send_word(thread, EVENT_TIMER_INHERIT, timers->inherited[i]->id, 0);
    }
    for (uint32_t i = 0; i < timers->depth; i++) {
        send_name(thread, timers->running[i].timer);
        send_change(thread, EVENT_TIMER_START, timers->running[i].timer->id, now());
    }
}

static __attribute__((cold)) struct thread_timers *begin(void)
{
    struct thread *thread = session_thread();
    if (!thread || (!thread->timers && !grow(thread)))
        return NULL;
    struct thread_timers *timers = thread->timers;
    if (!timers->is_handed_over)
        timers->inherited_count = 0;
    timers->is_handed_over = false;
    timers->depth = 0;
    introduce(thread);
    return timers;
}

/* NULL if the calling thread has started none. */
static inline struct thread_timers *own_timers(void)
{
    const struct thread *thread = local.thread;
    return thread && thread->timers && thread->timers->tid == thread->tid ? thread->timers : NULL;
}

/* Timers are followed through a pause, and past the end of a scope while some run, so that starts and stops
 * always pair up. A signal handler that has interrupted us is not timed. */
static inline bool is_timing(void)
{
    if (likely(process_records(MODE_TIMERS) || session.settings.modes & MODE_TIMERS))
        return process.shared && !session.is_confined && local.inside != INSIDE_US;
    const struct thread_timers *timers = own_timers();
    return timers && timers->depth && process.shared && !session.is_confined && local.inside != INSIDE_US;
}

static inline void stop_down_to(uint32_t depth)
{
    uint64_t ticks = now();
    uint8_t before = inside_enter(INSIDE_US);
    struct thread *thread = local.thread;
    if (unlikely(ticks - thread->timers->resident_ticks > ticks_in_a_few_ms())) {
        thread->timers->resident_ticks = ticks;
        send_resident(thread);
    }
    thread->timers->depth = depth;
    send_change(thread, EVENT_TIMER_STOP, depth, ticks);
    inside_leave(before);
}

static inline size_t start(const struct ringprof_timer *timer, uintptr_t sp, uintptr_t pc)
{
    uint8_t before = inside_enter(INSIDE_US);
    struct thread_timers *timers = own_timers() ?: begin();
    struct thread *thread = local.thread;
    size_t token = 0;
    if (likely(timers && (timers->depth < timers->capacity || grow(thread)))) {
        timers = thread->timers;
        token = ++timers->starts * TIMER_MAX_RUNNING + timers->depth;
        timers->running[timers->depth++] = (struct running){ timer, token, sp, pc };
        send_name(thread, timer);
        send_change(thread, EVENT_TIMER_START, timer->id, now());
    } else {
        count_loss();
    }
    inside_leave(before);
    return token;
}

void timers_start(struct ringprof_timer *timer)
{
    if (timer && is_timing())
        start(timer, 0, 0);
}

void timers_stop(struct ringprof_timer *timer)
{
    if (!timer || !is_timing())
        return;
    const struct thread_timers *timers = own_timers();
    uint32_t depth = timers ? timers->depth : 0;
    while (depth && timers->running[depth - 1].timer != timer)
        depth--;
    if (likely(depth))
        stop_down_to(depth - 1);
    else
        api_fail("Timer %s is not running on this thread.", timer->name);
}

size_t timers_enter_block(const char *name, struct ringprof_timer **cache)
{
    struct ringprof_timer *timer = cache ? __atomic_load_n(cache, __ATOMIC_ACQUIRE) : NULL;
    if (unlikely(!timer) && (timer = registry_get_or_create(name)) && cache)
        __atomic_store_n(cache, timer, __ATOMIC_RELEASE);
    if (!timer || !is_timing())
        return 0;

    /* A block cannot be entered again in the same frame, unless a jump within that frame has left it. */
    uintptr_t sp = (uintptr_t)__builtin_dwarf_cfa(), pc = (uintptr_t)__builtin_return_address(0);
    const struct thread_timers *timers = own_timers();
    for (uint32_t depth = timers ? timers->depth : 0; depth && timers->running[--depth].sp == sp;)
        if (unlikely(timers->running[depth].pc == pc))
            stop_down_to(depth);
    return start(timer, sp, pc);
}

void timers_leave_block(size_t entered)
{
    const struct thread_timers *timers = is_timing() ? own_timers() : NULL;
    uint32_t depth = entered % TIMER_MAX_RUNNING;
    if (likely(timers && depth < timers->depth && timers->running[depth].token == entered))
        stop_down_to(depth);
}

void timers_unwind(uintptr_t sp)
{
    const struct thread_timers *timers = own_timers();
    if (!timers || !is_timing() || timers != own_timers())
        return;
    uint32_t kept = timers->depth;
    for (uint32_t depth = kept; depth && timers->running[--depth].sp < sp;)
        if (timers->running[depth].sp)
            kept = depth;
    if (kept < timers->depth)
        stop_down_to(kept);
}

void timers_hand_over(struct thread *heir)
{
    const struct thread_timers *from = own_timers();
    if (from && !heir->timers)
        grow(heir);
    struct thread_timers *to = heir->timers;
    if (!to)
        return;
    to->tid = 0;
    to->is_handed_over = from;
    if (!from)
        return;
    uint32_t count = from->inherited_count;
    memcpy(to->inherited, from->inherited, sizeof to->inherited);
    for (uint32_t i = 0; i < from->depth && count < MAX_INHERITED; i++)
        if (!count || to->inherited[count - 1] != from->running[i].timer)
            to->inherited[count++] = from->running[i].timer;
    to->inherited_count = count;
}

void timers_after_fork(pid_t parent_tid)
{
    struct thread *thread = local.thread;
    if (!thread || !thread->timers || thread->timers->tid != parent_tid)
        return;
    uint8_t before = inside_enter(INSIDE_US);
    introduce(thread);
    inside_leave(before);
}
