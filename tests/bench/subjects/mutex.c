/* mutex alone|threads|rwlock: takes and releases a free lock, and prints the least ns that a pair took. */
#include "tests/subject.h"

#include <string.h>

enum { BATCHES = 100, PAIRS = 200000 };

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "alone") != 0) /* glibc's locks are cheaper in a program with one thread. */
        thread_start(idle, NULL);
    int shares = strcmp(argv[1], "rwlock") == 0;
    long long least = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        long long start = clock_us(CLOCK_MONOTONIC);
        for (int i = 0; i < PAIRS && !shares; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        for (int i = 0; i < PAIRS && shares; i++) {
            pthread_rwlock_rdlock(&rwlock);
            pthread_rwlock_unlock(&rwlock);
        }
        long long took = clock_us(CLOCK_MONOTONIC) - start;
        least = batch && least < took ? least : took;
    }
    printf("%f\n", 1000.0 * (double)least / PAIRS);
    return 0;
}
