/* Scenes whose heap figures are known. The first argument names one. */
#include "preload/ringprof.h"
#include "tests/subject.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MIB ((size_t)1 << 20)

enum { BLOCKS = 1000 };

static void *kept[BLOCKS], *leaked[BLOCKS];

#define ALLOCATOR(name)                                              \
    DISTINCT static void name(void **blocks, int count, size_t size) \
    {                                                                \
        for (int i = 0; i < count; i++)                              \
            REQUIRE(blocks[i] = malloc(size));                       \
    }

ALLOCATOR(build_peak)
ALLOCATOR(leak)
ALLOCATOR(after_peak)
ALLOCATOR(in_child)

DISTINCT static void churn(int count, size_t size)
{
    for (int i = 0; i < count; i++) {
        void *block = malloc(size);
        USE(block);
        free(block);
    }
}

DISTINCT static void *grow(void *blocks)
{
    for (int i = 0; i < BLOCKS / 2; i++)
        REQUIRE(((void **)blocks)[i] = realloc(((void **)blocks)[i], 3000));
    return NULL;
}

static void *free_all(void *blocks)
{
    for (int i = 0; i < BLOCKS; i++) {
        free(((void **)blocks)[i]);
        ((void **)blocks)[i] = NULL;
    }
    return NULL;
}

static void peak(void)
{
    leak(leaked, 10, 777);
    build_peak(kept, BLOCKS, 1000);
    pthread_join(thread_start(grow, kept), NULL);
    volatile size_t huge = SIZE_MAX / 4;
    void *moved = realloc(leaked[0], huge);
    REQUIRE(!moved);
    pthread_t freer = thread_start(free_all, kept);
    pthread_join(freer, NULL);
    churn(20000, 64);
    after_peak(kept, BLOCKS, 500);
    free_all(kept);
}

static void killed(void)
{
    peak();
    raise(SIGKILL);
}

static void forked(void)
{
    build_peak(kept, BLOCKS, 1000);
    if (fork() == 0) {
        free_all(kept);
        in_child(kept, BLOCKS, 2000);
        free_all(kept);
        leak(leaked, 3, 100);
        exit(0);
    }
    wait(NULL);
    free_all(kept);
}

static void clean(void)
{
    printf("%s\n", ctime(&(time_t){ 0 }));
    pthread_join(thread_start(free_all, kept), NULL);
    churn(10, 64);
}

DISTINCT static void churn_large(int count, size_t size)
{
    churn(count, size);
    USE(count);
}

/* Over 2 GB of each kind. */
static void sampled(void)
{
    for (int round = 0; round < 200; round++) {
        churn(10000, 1000);
        churn_large(10, 1000000);
        build_peak(kept, BLOCKS, 10000);
        free_all(kept);
    }
}

/* Small intervals fill several levels of the table of picked blocks. */
static void many_picked(void)
{
    enum { MANY = 200000 };
    static void *blocks[MANY];
    build_peak(blocks, MANY, 100);
    for (int i = 0; i < MANY; i++)
        free(blocks[i]);
    leak(blocks, MANY / 2, 100);
}

#define MAPPER(name, protection)                                                                         \
    DISTINCT static char *name(void *start, size_t size)                                                 \
    {                                                                                                    \
        char *made =                                                                                     \
            mmap(start, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0), -1, 0); \
        REQUIRE(made != MAP_FAILED);                                                                     \
        return made;                                                                                     \
    }

MAPPER(map_and_cut, PROT_READ | PROT_WRITE)
MAPPER(map_over, PROT_READ | PROT_WRITE)
MAPPER(map_small, PROT_READ | PROT_WRITE)
MAPPER(reserve, PROT_NONE)

DISTINCT static void remap(char *start)
{
    REQUIRE(mremap(start, MIB, (size_t)1 << 50, 0) == MAP_FAILED);
    REQUIRE(mremap(start, MIB, 5 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

DISTINCT static void move_break(void)
{
    REQUIRE(sbrk((intptr_t)(3 * MIB)) != (void *)-1 && sbrk(-(intptr_t)MIB) != (void *)-1);
}

static void mapped(void)
{
    char *start = map_and_cut(NULL, 16 * MIB);
    REQUIRE(munmap(start + 4 * MIB, 2 * MIB) == 0);
    map_over(start + 8 * MIB, 3 * MIB);
    remap(map_small(NULL, MIB));
    REQUIRE(mprotect(reserve(NULL, 1024 * MIB) + MIB, 7 * MIB, PROT_READ | PROT_WRITE) == 0);
    move_break();
    leak(leaked, 1, 64 * MIB); /* The allocator maps this, which is not counted again. */
}

DISTINCT static void from_pool(char *pool)
{
    for (size_t i = 0; i < 100; i++)
        ringprof_pool_alloc(pool + i * 48, 48);
    for (size_t i = 0; i < 60; i++)
        ringprof_pool_free(pool + i * 48);
    USE(pool);
}

static void pool(void)
{
    leak(leaked, 1, 4800);
    from_pool(leaked[0]);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "peak", peak },     { "killed", killed },   { "forked", forked },
                   { "clean", clean },   { "sampled", sampled }, { "many_picked", many_picked },
                   { "mapped", mapped }, { "pool", pool } };
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    return 2;
}
