/* phases.c: computes, sleeps, reads a pipe and waits for a lock, so many times for so many milliseconds. */
#include "tests/waiting/timed.h"

#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, held;
static int ends[2], rounds, ms;

DISTINCT static void compute(void)
{
    SPIN_MS(ms);
}

DISTINCT static void doze(void)
{
    sleep_ms(ms);
}

DISTINCT static void read_pipe(void)
{
    char byte;
    REQUIRE(read(ends[0], &byte, 1) == 1);
}

DISTINCT static void take_lock(void)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
}

DISTINCT static void let_go(void)
{
    REQUIRE(pthread_mutex_unlock(&mutex) == 0);
}

static void *help(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        REQUIRE(sem_wait(&asked) == 0 && pthread_mutex_lock(&mutex) == 0);
        sleep_ms(ms);
        REQUIRE(write(ends[1], "x", 1) == 1 && sem_wait(&held) == 0);
        sleep_ms(ms);
        let_go();
    }
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && pipe(ends) == 0 && sem_init(&asked, 0, 0) == 0 && sem_init(&held, 0, 0) == 0);
    rounds = atoi(argv[1]);
    ms = atoi(argv[2]);
    pthread_t helper = thread_start(help, NULL);
    for (int round = 0; round < rounds; round++) {
        TIMED(compute);
        TIMED(doze);
        sem_post(&asked);
        TIMED(read_pipe);
        sem_post(&held);
        TIMED(take_lock);
        pthread_mutex_unlock(&mutex);
    }
    return pthread_join(helper, NULL);
}
