#include "preload/heap/sampling.h"

/* The picked blocks. Each level has four times the buckets of the one before, and is made when a bucket is
 * full in all of those. Nothing ever moves, so no lock is needed. */
enum { BUCKET_KEYS = 8, FIRST_LEVEL_BITS = 8, LEVELS = 11 };

typedef _Atomic uint64_t bucket[BUCKET_KEYS];

static void *_Atomic levels[LEVELS];

void *_Atomic sampling_filter;

static uint64_t sampling_hash(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15;
}

static uint64_t draw_bits(void)
{
    uint64_t bits = local.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return bits ^ bits >> 32;
}

/* Exponential, as -ln(uniform) times the mean. In integers: the program's floating-point flags stay as they
 * are, and it need not load libm. */
static uint64_t draw_distance(void)
{
    enum { FRACTION_BITS = 24 };
    const uint64_t ln_2 = 0xb17217f8; /* Over 2^32. */
    uint64_t uniform = draw_bits() | 1, halvings = __builtin_clzll(uniform);
    uint64_t mantissa = uniform << halvings >> 32, fraction = 0; /* From 1 to 2, over 2^31. */
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        fraction = fraction << 1 | mantissa >> 32;
        mantissa >>= mantissa >> 32;
    }
    uint64_t minus_log_2 = ((halvings + 1) << FRACTION_BITS) - fraction;
    return (unsigned __int128)(minus_log_2 * ln_2) * session.settings.sample_bytes >> (FRACTION_BITS + 32);
}

/* A count that has reached the top stays there. */
static void count(uint64_t key, int change)
{
    _Atomic uint8_t *counter = sampling_counter(sampling_filter, key);
    for (uint8_t seen = atomic_load(counter); seen < UINT8_MAX;)
        if (atomic_compare_exchange_weak(counter, &seen, seen + change))
            break;
}

static bool replace(bucket *buckets, int level, uint64_t key, uint64_t from, uint64_t to)
{
    _Atomic uint64_t *keys = buckets[sampling_hash(key) >> (64 - FIRST_LEVEL_BITS - 2 * level)];
    for (int i = 0; i < BUCKET_KEYS; i++) {
        uint64_t expected = from;
        if (atomic_load_explicit(&keys[i], memory_order_relaxed) == from &&
            atomic_compare_exchange_strong(&keys[i], &expected, to))
            return true;
    }
    return false;
}

bool sampling_remember(const void *block, enum space space)
{
    uint64_t key = sampling_key(block, space);
    for (int level = 0; level < LEVELS; level++) {
        bucket *buckets = pages_once(&levels[level], sizeof(bucket) << (FIRST_LEVEL_BITS + 2 * level));
        if (!buckets || !pages_once(&sampling_filter, 1 << SAMPLING_FILTER_BITS))
            break;
        if (replace(buckets, level, key, 0, key)) {
            count(key, 1);
            return true;
        }
    }
    atomic_fetch_add(&process.shared->lost.events, 1);
    return false;
}

bool sampling_pick(const void *block, size_t size, enum space space)
{
    if (!local.random) { /* The thread's first allocation, or its first after a fork. */
        local.random = sampling_hash(clock_ns(CLOCK_MONOTONIC)) ^ gettid();
        local.bytes_to_pass = local.bytes_drawn = draw_distance();
        if (sampling_passes_over(size))
            return false;
    }
    local.bytes_to_pass = local.bytes_drawn = draw_distance();
    return block && sampling_remember(block, space);
}

bool sampling_forget(const void *block, enum space space)
{
    uint64_t key = sampling_key(block, space);
    bucket *buckets;
    for (int level = 0; level < LEVELS && (buckets = atomic_load(&levels[level])); level++)
        if (replace(buckets, level, key, key, 0)) {
            count(key, -1);
            return true;
        }
    return false;
}
