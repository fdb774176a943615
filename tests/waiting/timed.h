/* timed.h: a subject measures its own waits, because on a busy machine they take longer than was asked. */
#pragma once

#include "tests/subject.h"

/* Prints the function's name and the microseconds that the call took. */
#define TIMED(function, ...)                                                \
    do {                                                                    \
        long long start_ = clock_us(CLOCK_MONOTONIC);                       \
        function(__VA_ARGS__);                                              \
        printf("%s %lld\n", #function, clock_us(CLOCK_MONOTONIC) - start_); \
    } while (0)

static inline struct timespec after_ms(clockid_t clock, long long ms)
{
    long long us = clock_us(clock) + 1000 * ms;
    return (struct timespec){ us / 1000000, us % 1000000 * 1000 };
}

static inline void sleep_ms(long ms)
{
    const struct timespec time = { ms / 1000, ms % 1000 * 1000000 };
    REQUIRE(nanosleep(&time, NULL) == 0);
}
