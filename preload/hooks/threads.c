/* threads.c: starts recording each new thread before its function runs. */
#include "preload/api/api.h"
#include "preload/clocks/signals.h"
#include "preload/next.h"
#include "preload/session/parking.h"
#include "preload/session/session.h"
#include "preload/threads/thread.h"

static void *begin_thread(void *state)
{
    struct thread *thread = state;
    void *(*function)(void *) = thread->function;
    void *argument = thread->argument;
    if (local.thread) /* A signal handler came first, and met a hook. */
        thread_release(thread);
    else
        session_start_thread(thread, true);
    parking_in_new_thread();
    return function(argument); /* A jump, so the thread's stacks do not show us. */
}

static struct thread *prepare(void *(*function)(void *), void *argument)
{
    process_modes();
    if (!process.shared || session.is_confined)
        return NULL;
    uint8_t before = inside_enter(INSIDE_US);
    struct thread *thread = thread_acquire();
    inside_leave(before);
    if (thread) {
        thread->function = function;
        thread->argument = argument;
        timers_hand_over(thread);
    }
    return thread;
}

static int conclude(struct thread *thread, uint64_t revealed, int failure)
{
    signals_conceal(revealed);
    if (failure && thread)
        thread_release(thread);
    return failure;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                          void *argument)
{
    struct thread *thread = prepare(function, argument);
    uint64_t revealed = signals_reveal(false);
    return conclude(
        thread, revealed,
        next.pthread_create(id, attributes, thread ? begin_thread : function, thread ? thread : argument));
}

/* The two kinds of thread function return their result in the same register. */
static int hook_thrd_create(thrd_t *id, thrd_start_t function, void *argument)
{
    struct thread *thread = prepare((void *(*)(void *))(void (*)(void))function, argument);
    uint64_t revealed = signals_reveal(false);
    thrd_start_t first = thread ? (thrd_start_t)(void (*)(void))begin_thread : function;
    return conclude(thread, revealed, next.thrd_create(id, first, thread ? thread : argument));
}

EXPORT_SINCE(thrd_create, 28);
EXPORT_SINCE(thrd_create, 34);
