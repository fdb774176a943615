/* wander.c: for a second, allocates on ever new stacks. A block's size spells its stack, in binary. Meanwhile
 * a block stays live, address space stays reserved, and one thread waits for a lock. */
#include "tests/subject.h"

#include <sys/mman.h>

enum { DEPTH = 14, WANDERERS = 3, RESERVED_BYTES = 1 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void descend(size_t path, int left);

DISTINCT static void zero(size_t path, int left)
{
    descend(path, left);
    USE(0);
}

DISTINCT static void one(size_t path, int left)
{
    descend(path, left);
    USE(1);
}

DISTINCT static void descend(size_t path, int left)
{
    void *block = left ? NULL : malloc(path);
    if (left)
        (path >> (left - 1) & 1 ? one : zero)(path, left - 1);
    USE(block);
    free(block);
}

static void *wander(void *unused)
{
    for (long long end = clock_us(CLOCK_MONOTONIC) + 1000000; clock_us(CLOCK_MONOTONIC) < end; usleep(1000))
        descend(1 << DEPTH | random() % (1 << DEPTH), DEPTH);
    return unused;
}

DISTINCT static void *wait_long(void *unused)
{
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    return unused;
}

DISTINCT static void *reserve(void)
{
    void *pages = mmap(NULL, RESERVED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return pages;
}

DISTINCT static void *keep(void)
{
    void *block = malloc(777);
    USE(block);
    return block;
}

int main(void)
{
    void *pages = reserve(), *block = keep();
    pthread_mutex_lock(&mutex);
    pthread_t waiter = thread_start(wait_long, NULL), wanderers[WANDERERS];
    for (int i = 0; i < WANDERERS; i++)
        wanderers[i] = thread_start(wander, NULL);
    for (int i = 0; i < WANDERERS; i++)
        pthread_join(wanderers[i], NULL);
    pthread_mutex_unlock(&mutex);
    pthread_join(waiter, NULL);
    free(block);
    return mprotect(pages, RESERVED_BYTES, PROT_READ | PROT_WRITE); /* A jump, so libc seems to call it. */
}
