/* ringprof.h: profiles one call, times named phases, and describes a program's own pools.
 *
 * It needs no link flag, but for -ldl before glibc 2.34. Without libringprof.so, linked or preloaded, each
 * call does nothing and succeeds, and ringprof_profile() just calls the function. For C99 and C++11 or later,
 * with GCC or Clang. Names that end in an underscore are private. */
#ifndef RINGPROF_H
#define RINGPROF_H

#include <dlfcn.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Always inlined, so that without the library a call is one test. */
#ifdef RINGPROF_LIBRARY_
#define RINGPROF_CALL_
#else
#define RINGPROF_CALL_ static inline __attribute__((always_inline, artificial))
#endif

/* A mode is a comma list of time, time_thread, allocations, timers, wall and locks. "" profiles nothing.
 * These return 0, or else -1 and leave the reason for ringprof_error(). */
RINGPROF_CALL_ int ringprof_check_mode(const char *mode);

/* Profiles one call, and prints its listing on stderr, also if an exception leaves it. time_thread means the
 * calling thread alone. After -1, for a bad mode or inside another profile, the function was not called. */
RINGPROF_CALL_ int ringprof_profile(const char *mode, void (*function)(void *), void *argument);
RINGPROF_CALL_ int ringprof_profile_time(void (*function)(void *), void *argument);
RINGPROF_CALL_ int ringprof_profile_time_thread(void (*function)(void *), void *argument);
RINGPROF_CALL_ int ringprof_profile_allocations(void (*function)(void *), void *argument);

/* The same for all that runs between two calls. */
RINGPROF_CALL_ int ringprof_start(const char *mode);
RINGPROF_CALL_ int ringprof_stop(void);

/* Times the rest of the block. The name is any string, and its timer is made on first use. */
#define RINGPROF_SCOPE(name) RINGPROF_SCOPE_AT_(name, __COUNTER__)

/* A timer lasts as long as the process, and any number of threads may run it at once. Its name is copied. */
struct ringprof_timer;

/* The first returns NULL if the name is taken, and the second if there is no such timer. */
RINGPROF_CALL_ struct ringprof_timer *ringprof_timer_create(const char *name);
RINGPROF_CALL_ struct ringprof_timer *ringprof_timer_get(const char *name);

/* Timers nest on each thread: a stop also stops those that were started inside it. Both accept NULL. */
RINGPROF_CALL_ void ringprof_timer_start(struct ringprof_timer *timer);
RINGPROF_CALL_ void ringprof_timer_stop(struct ringprof_timer *timer);

/* Tell the allocations mode about the blocks that a pool or an arena hands out: see --memory pool. */
RINGPROF_CALL_ void ringprof_pool_alloc(void *block, size_t size);
RINGPROF_CALL_ void ringprof_pool_free(void *block);

/* Why the latest call that failed on this thread did, or "". Valid until the next one fails. */
RINGPROF_CALL_ const char *ringprof_error(void);

/* The rest is how the calls reach the library, which exports this table as ringprof_v1. */
struct ringprof_calls_ {
    int (*check_mode)(const char *mode);
    int (*profile)(const char *mode, void (*function)(void *), void *argument);
    int (*start)(const char *mode);
    int (*stop)(void);
    struct ringprof_timer *(*timer_create)(const char *name);
    struct ringprof_timer *(*timer_get)(const char *name);
    void (*timer_start)(struct ringprof_timer *timer);
    void (*timer_stop)(struct ringprof_timer *timer);
    size_t (*scope_enter)(const char *name, struct ringprof_timer **cache); /* 0: nothing was started. */
    void (*scope_leave)(size_t entered);
    const char *(*error)(void);
};

struct ringprof_link_ {
    const struct ringprof_calls_ *calls;
    void (*pool_alloc)(void *block, size_t size);
    void (*pool_free)(void *block);
    size_t searched;
};

#ifndef RINGPROF_LIBRARY_

#ifdef __cplusplus
#define RINGPROF_NULL_ nullptr
#define RINGPROF_CAST_(type, pointer) reinterpret_cast<type>(pointer)
#else
#define RINGPROF_NULL_ NULL
#define RINGPROF_CAST_(type, pointer) (__extension__(type)(pointer))
#endif

/* One for each program or library. */
extern struct ringprof_link_ ringprof_v1_link_ __attribute__((visibility("hidden")));
__attribute__((weak)) struct ringprof_link_ ringprof_v1_link_;

/* With dlsym(), because a weak symbol stays null in a program that is not position-independent. Ahead of the
 * program's own constructors, so that each call has only a pointer to test. */
__attribute__((constructor(101))) static void ringprof_find_library_(void)
{
    struct ringprof_link_ *found = &ringprof_v1_link_;
    if (found->searched++)
        return;
    found->calls = RINGPROF_CAST_(const struct ringprof_calls_ *, dlsym(RINGPROF_NULL_, "ringprof_v1"));
    if (found->calls) {
        found->pool_alloc =
            RINGPROF_CAST_(void (*)(void *, size_t), dlsym(RINGPROF_NULL_, "ringprof_v1_pool_alloc"));
        found->pool_free = RINGPROF_CAST_(void (*)(void *), dlsym(RINGPROF_NULL_, "ringprof_v1_pool_free"));
    }
    while (dlerror()) /* The second call frees the message. */
        continue;
}

#define RINGPROF_IS_THERE_ __builtin_expect(ringprof_v1_link_.calls != RINGPROF_NULL_, 0)
#define RINGPROF_OR_(call, otherwise) (RINGPROF_IS_THERE_ ? ringprof_v1_link_.calls->call : (otherwise))

/* Not null, so that a program which checks its timers runs the same without the library. */
#define RINGPROF_IDLE_TIMER_ RINGPROF_CAST_(struct ringprof_timer *, &ringprof_v1_link_)

RINGPROF_CALL_ int ringprof_check_mode(const char *mode)
{
    return RINGPROF_OR_(check_mode(mode), 0);
}

RINGPROF_CALL_ int ringprof_profile(const char *mode, void (*function)(void *), void *argument)
{
    return RINGPROF_OR_(profile(mode, function, argument), (function(argument), 0));
}

RINGPROF_CALL_ int ringprof_profile_time(void (*function)(void *), void *argument)
{
    return ringprof_profile("time", function, argument);
}

RINGPROF_CALL_ int ringprof_profile_time_thread(void (*function)(void *), void *argument)
{
    return ringprof_profile("time_thread", function, argument);
}

RINGPROF_CALL_ int ringprof_profile_allocations(void (*function)(void *), void *argument)
{
    return ringprof_profile("allocations", function, argument);
}

RINGPROF_CALL_ int ringprof_start(const char *mode)
{
    return RINGPROF_OR_(start(mode), 0);
}

RINGPROF_CALL_ int ringprof_stop(void)
{
    return RINGPROF_OR_(stop(), 0);
}

RINGPROF_CALL_ struct ringprof_timer *ringprof_timer_create(const char *name)
{
    return RINGPROF_OR_(timer_create(name), RINGPROF_IDLE_TIMER_);
}

RINGPROF_CALL_ struct ringprof_timer *ringprof_timer_get(const char *name)
{
    return RINGPROF_OR_(timer_get(name), RINGPROF_IDLE_TIMER_);
}

RINGPROF_CALL_ void ringprof_timer_start(struct ringprof_timer *timer)
{
    if (RINGPROF_IS_THERE_)
        ringprof_v1_link_.calls->timer_start(timer);
}

RINGPROF_CALL_ void ringprof_timer_stop(struct ringprof_timer *timer)
{
    if (RINGPROF_IS_THERE_)
        ringprof_v1_link_.calls->timer_stop(timer);
}

RINGPROF_CALL_ void ringprof_pool_alloc(void *block, size_t size)
{
    if (ringprof_v1_link_.pool_alloc)
        ringprof_v1_link_.pool_alloc(block, size);
}

RINGPROF_CALL_ void ringprof_pool_free(void *block)
{
    if (ringprof_v1_link_.pool_free)
        ringprof_v1_link_.pool_free(block);
}

RINGPROF_CALL_ const char *ringprof_error(void)
{
    return RINGPROF_OR_(error(), "");
}

RINGPROF_CALL_ size_t ringprof_scope_enter_(const char *name, struct ringprof_timer **cache)
{
    return RINGPROF_OR_(scope_enter(name, cache), 0);
}

RINGPROF_CALL_ void ringprof_scope_leave_(const size_t *entered)
{
    if (__builtin_expect(*entered != 0, 0))
        ringprof_v1_link_.calls->scope_leave(*entered);
}

/* Only a literal is sure to name the same timer the next time. */
#define RINGPROF_SCOPE_AT_(name, number) RINGPROF_SCOPE_NUMBERED_(name, number)
#define RINGPROF_SCOPE_NUMBERED_(name, number)                                                        \
    static struct ringprof_timer *ringprof_cache_##number##_;                                         \
    const size_t ringprof_scope_##number##_ __attribute__((cleanup(ringprof_scope_leave_), unused)) = \
        ringprof_scope_enter_(name,                                                                   \
                              __builtin_constant_p(name) ? &ringprof_cache_##number##_ : RINGPROF_NULL_)

#endif

#ifdef __cplusplus
}
#endif

#endif
