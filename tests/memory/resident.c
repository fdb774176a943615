/* resident.c SCENE: memory of each kind that can be resident. A scene holds its largest size until its input
 * ends. */
#include "tests/stalls/span.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MIB (1L << 20)

static char *volatile kept[4];
static char table[24 * MIB];

static void touch(volatile char *bytes, long size)
{
    REQUIRE(bytes && bytes != MAP_FAILED);
    for (long i = 0; i < size; i += 4096)
        bytes[i] = 1;
}

static void hold(void)
{
    puts("ready");
    while (getchar() != EOF)
        continue;
}

DISTINCT static void reserve_untouched(void)
{
    kept[0] = malloc(900 * MIB);
}

DISTINCT static void only_read(void)
{
    kept[1] = calloc(100, MIB);
    for (long i = 0; i < 100 * MIB; i += 4096)
        USE(((volatile char *)kept[1])[i]);
}

DISTINCT static void half_used(void)
{
    touch(kept[2] = malloc(120 * MIB), 60 * MIB);
}

DISTINCT static void own_mapping(void)
{
    touch(mmap(NULL, 400 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 40 * MIB);
    USE(0);
}

static void *use_stack(void *barrier)
{
    char on_stack[4 * MIB];
    touch(on_stack, sizeof on_stack);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void kinds(void)
{
    enum { THREADS = 4 };
    static pthread_barrier_t barrier;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 5 * MIB);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&(pthread_t){ 0 }, &attributes, use_stack, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    reserve_untouched();
    only_read();
    half_used();
    own_mapping();
    touch(table, 24 * MIB);
    int fd = open("data", O_RDWR | O_CREAT, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, 32 * MIB) == 0);
    touch(mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 32 * MIB);
    hold();
}

DISTINCT static void fragment(void)
{
    enum { COUNT = 100000, SIZE = 1000 };
    static char *blocks[COUNT];
    for (int i = 0; i < COUNT; i++)
        memset(blocks[i] = malloc(SIZE), 1, SIZE);
    for (int i = 0; i < COUNT; i++)
        if (i % 3)
            free(blocks[i]);
    hold();
}

DISTINCT static void grow(void)
{
    for (int i = 0; i < 100; i++)
        touch(kept[0] = malloc(MIB), MIB);
}

static void killed(void)
{
    reserve_untouched();
    grow();
    hold();
    raise(SIGKILL);
}

/* ---- Workers that share what their parent made. */

DISTINCT static void before_fork(void)
{
    touch(kept[0] = malloc(40 * MIB), 40 * MIB);
    touch(kept[1] = mmap(NULL, 20 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
          20 * MIB);
}

DISTINCT static void work(void)
{
    touch(kept[1], 20 * MIB);
    touch(kept[2] = malloc(30 * MIB), 30 * MIB);
    USE(0);
}

static void together(void)
{
    before_fork();
    for (int i = 0; i < 3; i++)
        if (fork() == 0) {
            work();
            hold();
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
}

static void in_turn(void)
{
    before_fork();
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            work();
            if (i == 1)
                hold();
            _exit(0);
        }
        wait(NULL);
    }
}

/* Each of a chain of forks has all that the first had, until that one writes to it. */
static void nested(void)
{
    before_fork();
    int level = 0;
    while (level < 3 && fork() == 0)
        level++;
    if (!level)
        touch(kept[0], 40 * MIB);
    hold();
    wait(NULL);
}

static void *grow_later(void *unused)
{
    sleep_ms(20);
    touch(mmap(NULL, 1L << 36, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
          20 * MIB);
    half_used();
    hold();
    return unused;
}

static void after_first_thread(void)
{
    thread_start(grow_later, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    return play_scene((const struct scene[]){ { "kinds", kinds },
                                              { "fragment", fragment },
                                              { "killed", killed },
                                              { "together", together },
                                              { "in_turn", in_turn },
                                              { "nested", nested },
                                              { "after_first_thread", after_first_thread },
                                              { 0 } },
                      argv[argc > 0]);
}
