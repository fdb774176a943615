/* Maps memory and gives some back, in every way. Each function's name ends in the MiB that it leaves live. */
#include "tests/subject.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MIB ((size_t)1 << 20)
#define USABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* A macro, so that the caller is charged. */
#define MAP(mebibytes, protection, flags) \
    fill(mmap(NULL, (mebibytes)*MIB, protection, flags, -1, 0), (mebibytes)*MIB, protection)

static char *fill(char *start, size_t size, int protection)
{
    REQUIRE(start != MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    return protection ? memset(start, 1, size) : start;
}

DISTINCT static void emptied_2(void)
{
    REQUIRE(madvise(MAP(8, USABLE, ANONYMOUS) + MIB, 6 * MIB, MADV_DONTNEED) == 0);
}

DISTINCT static void removed_3(void)
{
    REQUIRE(madvise(MAP(8, USABLE, MAP_SHARED | MAP_ANONYMOUS), 5 * MIB, MADV_REMOVE) == 0);
}

DISTINCT static void used_again_5(void)
{
    char *start = MAP(8, USABLE, ANONYMOUS);
    for (int round = 0; round < 3; round++) {
        REQUIRE(madvise(start, 8 * MIB, MADV_DONTNEED) == 0);
        memset(start + MIB, 1, 5 * MIB);
    }
}

DISTINCT static void offered_1(void)
{
    REQUIRE(madvise(MAP(8, USABLE, ANONYMOUS), 7 * MIB, MADV_FREE) == 0);
}

DISTINCT static void shared_8(void)
{
    REQUIRE(madvise(MAP(8, USABLE, MAP_SHARED | MAP_ANONYMOUS), 5 * MIB, MADV_DONTNEED) == 0);
}

/* Closing frees nothing, and opening again allocates nothing. */
DISTINCT static void closed_6(void)
{
    char *start = MAP(8, USABLE, ANONYMOUS);
    REQUIRE(mprotect(start, 6 * MIB, PROT_NONE) == 0 && mprotect(start, 3 * MIB, USABLE) == 0);
    REQUIRE(mmap(start, MIB, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) == start);
    REQUIRE(madvise(start + 5 * MIB, MIB, MADV_DONTNEED) == 0);
}

DISTINCT static void raw_6(void)
{
    char *start = (char *)syscall(SYS_mmap, NULL, 4 * MIB, USABLE, ANONYMOUS, -1, 0L);
    start = (char *)syscall(SYS_mremap, start, 4 * MIB, 9 * MIB, MREMAP_MAYMOVE);
    REQUIRE(syscall(SYS_munmap, start, MIB) == 0 && syscall(SYS_mprotect, start + MIB, MIB, PROT_NONE) == 0 &&
            syscall(SYS_madvise, start + 2 * MIB, MIB, MADV_DONTNEED) == 0);
}

DISTINCT static void moved_reservation_7(void)
{
    char *start = mremap(MAP(4, PROT_NONE, ANONYMOUS), 4 * MIB, 64 * MIB, MREMAP_MAYMOVE);
    REQUIRE(mprotect(start + MIB, 7 * MIB, USABLE) == 0);
}

DISTINCT static void failed_move_3(void)
{
    char *start = MAP(8, PROT_NONE, ANONYMOUS);
    REQUIRE(mprotect(start + 4 * MIB, MIB, USABLE) == 0);
    REQUIRE(mremap(start, 8 * MIB, (size_t)1 << 50, 0) == MAP_FAILED);
    REQUIRE(mprotect(start, 2 * MIB, USABLE) == 0);
}

DISTINCT static void moved_out_4(char *start)
{
    REQUIRE(mremap(start, 4 * MIB, 4 * MIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) != MAP_FAILED);
}

DISTINCT static void left_behind_1(void)
{
    char *start = MAP(4, USABLE, ANONYMOUS);
    moved_out_4(start);
    USE(memset(start, 1, MIB));
}

DISTINCT static void offered_and_used_again(void)
{
    char *start = MAP(16, USABLE, ANONYMOUS);
    REQUIRE(madvise(start, 16 * MIB, MADV_FREE) == 0);
    USE(memset(start, 2, 10 * MIB));
}

DISTINCT static void across_pause_3(const char *pause_command)
{
    char *start = MAP(8, USABLE, ANONYMOUS);
    REQUIRE(system(pause_command) == 0);
    REQUIRE(munmap(start, MIB) == 0 && madvise(start + MIB, MIB, MADV_DONTNEED) == 0);
    REQUIRE(mmap(start + 2 * MIB, MIB, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    REQUIRE(mmap(start + 3 * MIB, MIB, USABLE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    REQUIRE(mremap(start + 4 * MIB, MIB, 2 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

/* The last events before the end then come from two rings. */
static void *in_thread(void *unused)
{
    used_again_5();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        across_pause_3(argv[2]);
        return 0;
    }
    if (argc > 1) {
        offered_and_used_again();
        return 0;
    }
    emptied_2();
    removed_3();
    offered_1();
    shared_8();
    closed_6();
    raw_6();
    moved_reservation_7();
    failed_move_3();
    left_behind_1();
    pthread_join(thread_start(in_thread, NULL), NULL);
    return 0;
}
