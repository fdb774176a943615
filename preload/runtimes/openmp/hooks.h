/* hooks.h: what stands in for the functions of an OpenMP runtime. */
#pragma once

#include "preload/runtimes/teams.h"

#pragma GCC visibility push(hidden)

/* One loaded copy of a runtime. */
struct library {
    int (*get_level)(void), (*get_thread_num)(void), (*get_num_threads)(void);
    int (*invoke)(void *body, int id, int number, int count, void **arguments, void **frame); /* LLVM's. */
    enum { LIBRARY_UNCALLED, LIBRARY_FOLLOWED, LIBRARY_LEFT_ALONE } _Atomic state;
    uint16_t module, us; /* Their numbers, from its first call on. */
};

enum hook_kind {
    HOOK_OPENS,         /* Takes the body and its one argument first. */
    HOOK_OPENS_READING, /* Likewise, and reads the first word that the argument points to. */
    HOOK_FORKS,         /* LLVM's, which takes any number of arguments for the body. */
    HOOK_MEETS,         /* Returns when all the threads have called it. */
    HOOK_WAITS,         /* May wait for other threads. */
};

/* One function of one library. */
struct binding {
    struct library *library;
    uintptr_t real;
    enum hook_kind kind;
};

/* Returns where to jump with the caller's arguments as they are: to a hook, or to the real function. */
uintptr_t openmp_choose(const struct binding *binding);

#pragma GCC visibility pop
