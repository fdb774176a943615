/* Ways to end a process, and code that runs before main() or after it. */
#include "tests/undisturbed/scenario.h"

SCENARIO_ENDING(end_by_exit, 7)
{
    marker();
    exit(7);
}
SCENARIO_ENDING(end_at_once, 8)
{
    marker();
    _Exit(8);
}
SCENARIO_ENDING(end_by_system_call, 9)
{
    marker();
    syscall(SYS_exit_group, 9);
}
SCENARIO_ENDING(end_by_quick_exit, 10)
{
    at_quick_exit(marker);
    quick_exit(10);
}
SCENARIO_ENDING(end_by_abort, 128 + SIGABRT)
{
    marker();
    abort();
}
SCENARIO_ENDING(end_by_interrupt, 128 + SIGINT)
{
    marker();
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
SCENARIO_ENDING(end_by_termination, 128 + SIGTERM)
{
    marker();
    raise(SIGTERM);
}
SCENARIO_ENDING(end_by_kill, 128 + SIGKILL)
{
    thread_start(allocate_for_ever, NULL);
    marker();
    raise(SIGKILL);
}

SCENARIO_ENDING(end_by_crash, 128 + SIGSEGV)
{
    marker();
    *(volatile char *)(map_stack(1) - 1) = 1;
}

static void *exit_from_thread(void *unused)
{
    marker();
    exit(unused ? 0 : 11);
}

SCENARIO_ENDING(end_from_second_thread, 11)
{
    thread_start(exit_from_thread, NULL);
    allocate_for_ever(NULL);
}

SCENARIO(end_with_last_thread)
{
    thread_start(marker_thread, NULL);
    pthread_exit(NULL);
}

SCENARIO(in_exit_handler)
{
    atexit(marker);
}

static void on_thread_end(void *unused)
{
    marker_thread(unused);
}

static void *leave_a_value(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

SCENARIO(in_thread_destructor)
{
    pthread_key_t key;
    pthread_key_create(&key, on_thread_end);
    thread_join(thread_start(leave_a_value, &key));
}

static bool marks_at_end;

SCENARIO(in_destructor)
{
    marks_at_end = true;
}
SCENARIO(in_constructor)
{
}

__attribute__((constructor)) static void construct(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "in_constructor") == 0)
        marker();
}

__attribute__((destructor)) static void destruct(void)
{
    if (marks_at_end)
        marker();
}
