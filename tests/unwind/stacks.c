/* stacks.c: stacks that are small, short-lived or wrongly described, and processes that allow little. */
#include "tests/unwind/odd_frames.h"
#include "tests/unwind/trail.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { STACK_BYTES = 64 * 1024 };

DISTINCT static void climb(const struct trail *trail, int height)
{
    char room[1500];
    USE(room);
    if (height)
        climb(TRAIL(trail), height - 1);
    require_whole_stack(TRAIL(trail));
}

static void coroutine(int height)
{
    climb(NULL, height);
    USE(height);
}

static void run_coroutine(char *stack, size_t size, int height)
{
    ucontext_t outside, inside;
    REQUIRE(getcontext(&inside) == 0);
    inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
    inside.uc_link = &outside;
    makecontext(&inside, (void (*)(void))coroutine, 1, height);
    REQUIRE(swapcontext(&outside, &inside) == 0);
}

static void *run_coroutines(void *unused)
{
    for (int round = 0; round < 40; round++) {
        size_t size = STACK_BYTES * (1 + round % 3);
        char *mapped = map_fenced(size), *allocated = malloc(size);
        run_coroutine(mapped, size, round % 13);
        run_coroutine(allocated, size, round % 11);
        unmap_fenced(mapped, size);
        free(allocated);
        climb(NULL, 1);
    }
    return unused;
}

static void freed_coroutines(void)
{
    run_coroutines(NULL);
    pthread_join(thread_start(run_coroutines, NULL), NULL);
}

DISTINCT static void expect_cut(const void *unused)
{
    for (int twice = 0; twice < 2; twice++) {
        REQUIRE(walk_here(TRAIL(NULL))->truncated);
        REQUIRE(sample_here(TRAIL(NULL))->truncated);
    }
    USE(unused);
}

DISTINCT static void expect_no_fault(const void *unused)
{
    walk_here(TRAIL(NULL));
    sample_here(TRAIL(NULL));
    USE(unused);
}

/* The memory past the top can be read at first, and then no longer. */
static void wrong_table_at_top(void)
{
    char *stack = map_fenced(2 * STACK_BYTES), *top = stack + STACK_BYTES;
    memset(top, 0x55, STACK_BYTES);
    for (int twice = 0; twice < 2; twice++)
        call_on_stack(NULL, expect_no_fault, top);
    REQUIRE(munmap(top, STACK_BYTES) == 0);
    call_on_stack(NULL, expect_cut, top);
}

static __typeof__(call_with_fp) *generate_code(void)
{
    size_t size = call_with_fp_end - (const char *)call_with_fp;
    char *code = map_fenced(STACK_BYTES);
    memcpy(code, (const void *)call_with_fp, size);
    REQUIRE(mprotect(code, STACK_BYTES, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + size);
    return (__typeof__(call_with_fp) *)code;
}

static void try_frame_pointers(const void *top)
{
    __typeof__(call_with_fp) *callers[] = { call_with_fp, generate_code() };
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t hopeless[] = { 0, 1, 8, here + 1, here - STACK_BYTES, here + (1UL << 40), -16UL, -8UL };
    for (int i = 0; i < 2; i++) {
        for (size_t j = 0; j < sizeof hopeless / sizeof *hopeless; j++)
            callers[i](NULL, expect_cut, hopeless[j]);
        for (uintptr_t fp = here - 512; fp < here + 2048; fp += 8)
            callers[i](NULL, expect_no_fault, fp);
        for (uintptr_t fp = (uintptr_t)top - 32; top && fp < (uintptr_t)top + 32; fp += 8)
            callers[i](NULL, expect_no_fault, fp);
    }
}

static void *try_frame_pointers_in_thread(void *top)
{
    try_frame_pointers(top);
    return NULL;
}

static void garbage_frame_pointers(void)
{
    enum { SIZE = 4 * STACK_BYTES };
    try_frame_pointers(NULL);
    char *stack = map_fenced(SIZE);
    call_on_stack(stack + SIZE, try_frame_pointers, stack + SIZE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, stack, SIZE) == 0);
    REQUIRE(pthread_create(&thread, &attributes, try_frame_pointers_in_thread, stack + SIZE) == 0);
    pthread_join(thread, NULL);
}

/* Meets new addresses, and so runs libunwind, with little more than 1 KiB of stack. */
static void *walk_with_little_room(void *bottom)
{
    walk_here(NULL); /* The loader binds these calls, which takes stack of its own. */
    USE(__builtin_alloca((char *)__builtin_frame_address(0) - (char *)bottom - 1280));
    free(strdup(bottom));
    REQUIRE(!compare_last_stack(false)->truncated);
    return NULL;
}

static void minimal_stack(void)
{
    size_t size = PTHREAD_STACK_MIN;
    char *stack = map_fenced(size);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, stack, size) == 0);
    REQUIRE(pthread_create(&thread, &attributes, walk_with_little_room, stack) == 0);
    pthread_join(thread, NULL);
}

/* libunwind would have opened a pipe at start. */
static void no_descriptors(void)
{
    climb(NULL, 3);
    for (int fd = 3; fd < 64; fd++)
        REQUIRE(fcntl(fd, F_GETFD) <= 0); /* What we inherited would not be closed on exec. */
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
    freed_coroutines();
}

#define KILL_ON(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

static void seccomp_filter(void)
{
    struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                    KILL_ON(process_vm_readv),
                                    KILL_ON(pipe2),
                                    KILL_ON(openat),
                                    KILL_ON(mincore),
                                    KILL_ON(msync),
                                    BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
    struct sock_fprog program = { sizeof filter / sizeof *filter, filter };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    freed_coroutines();
    garbage_frame_pointers();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = { { "freed_coroutines", freed_coroutines },
                                              { "wrong_table_at_top", wrong_table_at_top },
                                              { "garbage_frame_pointers", garbage_frame_pointers },
                                              { "minimal_stack", minimal_stack },
                                              { "no_descriptors", no_descriptors },
                                              { "seccomp_filter", seccomp_filter },
                                              { 0 } };
    return run_case(cases, argc, argv);
}
