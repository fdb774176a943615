#include "preload/hooks/conditions.h"

#include "preload/next.h"
#include "preload/state.h"

enum { ROW_BITS = 8, ROW = 8, PLACES = ROW << ROW_BITS, KEPT_WAKES = 32, COUNT_BITS = 16, IS_BROADCAST = 1 };

/* A condition's address, above the number of threads in a wait for it. With none, the place is free. */
static _Alignas(64) _Atomic uint64_t keys[PLACES];

struct wakes {
    _Atomic uint32_t unwoken; /* Threads that no signal has been meant for yet. */
    _Atomic uint32_t count, claimed;
    _Atomic int64_t times_ns[KEPT_WAKES]; /* The lowest bit is IS_BROADCAST. */
};

static void *_Atomic table; /* A struct wakes for each place. */

static struct wakes *wakes_at(int place)
{
    return (struct wakes *)table + place;
}

static uint32_t sleepers_in(uint64_t key)
{
    return key % (1 << COUNT_BITS);
}

static uint64_t key_of(const void *condition, uint32_t sleepers)
{
    return (uint64_t)(uintptr_t)condition << COUNT_BITS | sleepers;
}

static int row_of(const void *condition)
{
    return (int)((uintptr_t)condition * 0x9e3779b97f4a7c15 >> (64 - ROW_BITS)) * ROW;
}

static int find(const void *condition)
{
    for (int first = row_of(condition), place = first; place < first + ROW; place++) {
        uint64_t key = atomic_load_explicit(&keys[place], memory_order_relaxed);
        if (sleepers_in(key) && key == key_of(condition, sleepers_in(key)))
            return place;
    }
    return -1;
}

static int occupy(const void *condition)
{
    int place = find(condition);
    uint64_t key = place < 0 ? 0 : keys[place];
    if (place >= 0 && key == key_of(condition, sleepers_in(key)) &&
        atomic_compare_exchange_strong(&keys[place], &key, key + 1))
        return place;
    for (place = row_of(condition); place < row_of(condition) + ROW; place++)
        if (!sleepers_in(key = keys[place]) &&
            atomic_compare_exchange_strong(&keys[place], &key, key_of(condition, 1)))
            return place;
    return -1;
}

struct sleeper conditions_enter(const void *condition)
{
    struct sleeper sleeper = { .place = pages_once(&table, PLACES * sizeof(struct wakes)) ? occupy(condition)
                                                                                          : -1 };
    if (sleeper.place >= 0) {
        sleeper.earlier_wakes = wakes_at(sleeper.place)->count;
        wakes_at(sleeper.place)->unwoken++;
    }
    return sleeper;
}

void conditions_leave(struct sleeper sleeper)
{
    if (sleeper.place < 0)
        return;
    uint32_t left = sleepers_in(keys[sleeper.place]) - 1;
    if (wakes_at(sleeper.place)->unwoken > left) /* It has left with no signal. */
        wakes_at(sleeper.place)->unwoken = left;
    keys[sleeper.place]--;
}

/* Nobody knows which thread a signal wakes, so each takes the oldest that can be its own. In doubt the answer
 * is too late, never too early. */
int64_t conditions_claim_wake_ns(struct sleeper sleeper)
{
    if (sleeper.place < 0)
        return 0;
    struct wakes *wakes = wakes_at(sleeper.place);
    uint32_t claimed = wakes->claimed, count = wakes->count;
    if (count == sleeper.earlier_wakes)
        return 0;
    uint32_t own = count - claimed < count - sleeper.earlier_wakes ? claimed : sleeper.earlier_wakes;
    own -= own == count;
    int64_t time_ns = wakes->times_ns[own % KEPT_WAKES];
    if (!(time_ns & IS_BROADCAST))
        wakes->claimed = own + 1;
    return time_ns;
}

bool conditions_wake(const void *condition, bool is_broadcast)
{
    int place = find(condition);
    if (place < 0)
        return false;
    struct wakes *wakes = wakes_at(place);
    for (uint32_t unwoken = wakes->unwoken; unwoken;)
        if (atomic_compare_exchange_weak(&wakes->unwoken, &unwoken, is_broadcast ? 0 : unwoken - 1)) {
            int64_t time_ns = (clock_ns(CLOCK_MONOTONIC) & ~(int64_t)IS_BROADCAST) | is_broadcast;
            wakes->times_ns[wakes->count++ % KEPT_WAKES] = time_ns;
            return true;
        }
    return false;
}

#ifdef OLD_CONDITIONS
/* The conditions of before 2003 have another layout, and are only passed on. */
#define OLD_HOOK(name, parameters, ...)      \
    EXPORT int old_##name parameters         \
    {                                        \
        next_resolve();                      \
        return next.old_##name(__VA_ARGS__); \
    }                                        \
    EXPORT_OLD_VERSION(name, OLD_CONDITIONS)

OLD_HOOK(pthread_cond_signal, (pthread_cond_t * condition), condition);
OLD_HOOK(pthread_cond_broadcast, (pthread_cond_t * condition), condition);
OLD_HOOK(pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t *mutex), condition, mutex);
OLD_HOOK(pthread_cond_timedwait,
         (pthread_cond_t * condition, pthread_mutex_t *mutex, const struct timespec *deadline), condition,
         mutex, deadline);
#endif
