/* touch.c: touch SCENE [wait]. Takes memory from an allocator of its own. With `wait`, each line of its input
 * plays the scene once. */
#include "tests/subject.h"

#include <fcntl.h>
#include <ringprof.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, BLOCK = MIB / 4, HUGE_PAGE = 2 * MIB };

static char *reserve(size_t bytes, int advice, int flags)
{
    char *start =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    REQUIRE(start != MAP_FAILED);
    madvise(start, bytes + HUGE_PAGE, advice);
    return start + -(uintptr_t)start % HUGE_PAGE;
}

/* It rests, so that a collector with little CPU and small rings keeps up. */
static DISTINCT void take(int mib)
{
    char *next = reserve((size_t)mib * MIB, MADV_NOHUGEPAGE, 0);
    for (int i = 0; i < mib * (MIB / BLOCK); i++, next += BLOCK) {
        USE(memset(next, 1, BLOCK));
        usleep(1000);
    }
}

#define TAKER(name, mib)                     \
    static DISTINCT void *name(void *unused) \
    {                                        \
        take(mib);                           \
        USE(unused);                         \
        return unused;                       \
    }

TAKER(large, 12)
TAKER(medium, 6)
TAKER(small, 2)

static DISTINCT void by_read(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    REQUIRE(read(fd, reserve(12UL * MIB, MADV_NOHUGEPAGE, 0), 12UL * MIB) == 12L * MIB);
}

static DISTINCT void in_huge_pages(void)
{
    char *start = reserve(40UL * MIB, MADV_HUGEPAGE, 0);
    for (int i = 0; i < 40 * MIB; i += BLOCK) {
        USE(memset(start + i, 1, BLOCK));
        usleep(1000);
    }
}

static DISTINCT void in_a_flood(void)
{
    USE(memset(reserve(128UL * MIB, MADV_NOHUGEPAGE, 0), 1, 128UL * MIB));
}

static DISTINCT void in_little_blocks(void)
{
    for (int i = 0; i < 200000; i++) {
        void *block = malloc(16);
        USE(block);
        free(block);
    }
}

static void as_a_family(char *program)
{
    pthread_join(thread_start(large, NULL), NULL);
    for (int runs_program = 0; runs_program < 2; runs_program++) {
        pid_t child = fork();
        if (!child && runs_program)
            execl(program, program, "small", NULL);
        if (!child)
            _exit(medium(NULL) != NULL);
        REQUIRE(waitpid(child, NULL, 0) == child);
    }
}

static void play(const char *scene, char *program)
{
    if (strcmp(scene, "shares") == 0) {
        large(NULL);
        medium(NULL);
        small(NULL);
    } else if (strcmp(scene, "threads") == 0) {
        pthread_t threads[] = { thread_start(large, NULL), thread_start(medium, NULL),
                                thread_start(small, NULL) };
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
    } else if (strcmp(scene, "family") == 0) {
        as_a_family(program);
    } else if (strcmp(scene, "read") == 0) {
        by_read();
    } else if (strcmp(scene, "huge") == 0) {
        in_huge_pages();
    } else if (strcmp(scene, "flood") == 0) {
        in_a_flood();
    } else if (strcmp(scene, "churn") == 0) {
        in_little_blocks();
    } else if (strcmp(scene, "scope") == 0) {
        ringprof_start("faults");
    } else {
        small(NULL);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    if (argc == 2)
        play(argv[1], argv[0]);
    for (char letter;
         argc > 2 && write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &letter, 1) == 1;)
        play(argv[1], argv[0]);
    return 0;
}
