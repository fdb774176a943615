/* sampling.h: picks allocations by a Poisson process over bytes, and remembers which blocks were picked.
 * An allocation or a free that is passed over touches only TLS and a read-mostly table. No locks: a thread
 * may be suspended anywhere. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum { SAMPLING_FILTER_BITS = 15 };

/* How many picked blocks have each hash. */
extern _Atomic uint8_t sampling_filter[1 << SAMPLING_FILTER_BITS];

/* A pool's first block has the address of the heap block that it was cut from. */
static inline uint64_t sampling_key(const void *block, enum space space)
{
    return (uintptr_t)block ^ (uint64_t)space << 54;
}

static inline uint64_t sampling_hash(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15;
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

static inline bool sampling_may_hold(const void *block, enum space space)
{
    uint64_t hash = sampling_hash(sampling_key(block, space));
    return atomic_load_explicit(&sampling_filter[hash >> (64 - SAMPLING_FILTER_BITS)], memory_order_relaxed);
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
