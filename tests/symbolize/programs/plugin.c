/* Built with -DNAME=..., and perhaps -DNEEDED=... for a library that it depends on. */
#include "tests/subject.h"

#define JOIN(a, b) a##b
#define ENTRY(name) JOIN(enter_, name)

static void *volatile kept;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Costs something in every mode. */
DISTINCT static void NAME(void)
{
    kept = malloc(1000);
    SPIN_MS(20);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += 60000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    USE(pthread_mutex_trylock(&lock));
    REQUIRE(pthread_mutex_timedlock(&lock, &until) == ETIMEDOUT);
}

void ENTRY(NAME)(void)
{
    NAME();
#ifdef NEEDED
    void ENTRY(NEEDED)(void);
    ENTRY(NEEDED)();
#endif
    USE(0);
}
