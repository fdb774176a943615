/* sampling.h: picks allocations by a Poisson process over bytes, and remembers which blocks were picked.
 * An allocation or a free that is passed over touches only TLS and a read-mostly table. No locks: a thread
 * may be suspended anywhere. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum { SAMPLING_FILTER_BITS = 21, SAMPLING_GRAIN_BITS = 7 };

/* How many picked blocks are at each place. Near addresses have near places, so a small heap touches little.
 * NULL before the first is picked: a program that locks its memory would pay for it. */
extern void *_Atomic sampling_filter;

/* A pool's first block has the address of the heap block that it was cut from. */
static inline uint64_t sampling_key(const void *block, enum space space)
{
    return (uintptr_t)block ^ (uint64_t)space << 54;
}

/* Counts the bytes. If it returns false, call sampling_pick(). Each allocation counts one byte more than its
 * size, so that empty ones have a chance too. The count stays at zero when every allocation is recorded. */
static inline bool sampling_passes_over(size_t size)
{
    if (size >= local.bytes_to_pass)
        return false;
    local.bytes_to_pass -= size + 1;
    return true;
}

/* Whether to record this allocation. `block` is NULL if it failed. */
bool sampling_pick(const void *block, size_t size, enum space space);

static inline _Atomic uint8_t *sampling_counter(_Atomic uint8_t *filter, uint64_t key)
{
    uint64_t grain = key >> SAMPLING_GRAIN_BITS;
    return &filter[(grain ^ grain >> SAMPLING_FILTER_BITS) % (1 << SAMPLING_FILTER_BITS)];
}

static inline bool sampling_may_hold(const void *block, enum space space)
{
    void *filter = atomic_load_explicit(&sampling_filter, memory_order_relaxed);
    return likely(filter) &&
           atomic_load_explicit(sampling_counter(filter, sampling_key(block, space)), memory_order_relaxed);
}

/* Fails only when memory has run out, which counts as a lost event. */
bool sampling_remember(const void *block, enum space space);

/* Returns whether the block was picked, and forgets it. */
bool sampling_forget(const void *block, enum space space);

/* Whether this thread has passed over an allocation since it last picked one. */
static inline bool sampling_has_passed_over(void)
{
    return local.bytes_to_pass != local.bytes_drawn;
}

#pragma GCC visibility pop
