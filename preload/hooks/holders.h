/* holders.h: a function that ends by jumping to the unlock has left the stack by then. So each thread
 * remembers where it took its locks. */
#pragma once

#include "preload/state.h"

/* Its high bits are the good ones. */
ALWAYS_INLINE uint64_t lock_hash(const void *lock)
{
    return (uintptr_t)lock * 0x9e3779b97f4a7c15;
}

ALWAYS_INLINE struct lock_site *holder_site(struct thread *thread, const void *lock)
{
    return &thread->lock_sites[lock_hash(lock) >> (64 - LOCK_SITE_BITS)];
}

/* Use in the exported function itself. */
#define HOLDER_NOTE(taken)                                                                  \
    if (likely(local.thread))                                                               \
        *holder_site(local.thread, taken) = (struct lock_site)                              \
        {                                                                                   \
            taken, (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa() \
        }

/* The frame that the stack of a release lacks, or 0. `hook` is the function that releases. */
uint64_t holder_missing_frame(struct thread *thread, const void *lock, struct unwind_caller caller,
                              const void *hook);
