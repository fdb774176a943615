/* runtimes.h: finds the process's interpreter, and lets its language take part in the hooks. Only the first
 * one is followed. */
#pragma once

#include "preload/runtimes/stacks.h"

#pragma GCC visibility push(hidden)

/* What a language does in the program, besides having its frames read. */
struct language_hooks {
    /* Once the interpreter has been found, and before anything of it is recorded. It has to have
     * stacks_forget_code() called from then on. */
    void (*attach)(const struct runtime *runtime, const struct runtime_module *module);

    /* The interpreter is about to take memory from the kernel. Returns whether its blocks have just begun to
     * be recorded. */
    bool (*before_mapping)(void);

    /* The interpreter is about to wait for a condition. If that is a wait for its global lock, returns the
     * word that is not 0 while the lock is held. */
    const int *(*global_lock)(const pthread_cond_t *condition, const pthread_mutex_t *mutex);
};

/* After the process has joined; from the start-up code of the library at `address`; after dlclose(). */
void runtimes_start(void);
void runtimes_after_load(uintptr_t address);
void runtimes_after_unload(void);

/* The first two pass each module to this, which hooks it if it is an OpenMP runtime. */
struct dso;
void openmp_consider(const struct dso *module);

/* NULL unless the code is the interpreter's. */
const struct language_hooks *runtime_at(uintptr_t code);

#pragma GCC visibility pop
