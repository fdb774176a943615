/* Allocates under thousands of stacks that have the same innermost frames at the same addresses, some often
 * and some seldom: in the first thread, in later ones that take over each other's state, and in a fork. Then
 * it does so for a second. Prints how many calls each stack has had. With an argument, see change_stacks().
 */
#include "tests/subject.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { DIGITS = 7, STACKS = 1 << 2 * DIGITS, FEW = 64 };

static long *calls;
static void *volatile newest;
static void (*const digits[4])(unsigned rest, int depth);

DISTINCT static void allocate(void)
{
    void *block = malloc(24);
    USE(block);
    free(block);
}

#define DIGIT(digit)                                             \
    DISTINCT static void digit_##digit(unsigned rest, int depth) \
    {                                                            \
        if (depth)                                               \
            digits[rest % 4](rest / 4, depth - 1);               \
        else                                                     \
            allocate();                                          \
        USE(depth + (digit));                                    \
    }

DIGIT(0)
DIGIT(1)
DIGIT(2)
DIGIT(3)

static void (*const digits[4])(unsigned, int) = { digit_0, digit_1, digit_2, digit_3 };

DISTINCT static void *visit(void *seed)
{
    unsigned base = rand_r(seed);
    for (int i = 0; i < 60000; i++) {
        unsigned stack = (i % 8 ? base + rand_r(seed) % FEW : (unsigned)rand_r(seed)) % STACKS;
        calls[stack]++;
        digits[stack % 4](stack / 4, DIGITS - 1);
    }
    return NULL;
}

DISTINCT static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        descend(depth - 1);
    else
        free(newest = malloc(24));
    USE(depth);
}

/* A walk that begins afresh, as after one on another stack, must not be taken for the one before. */
static void change_stacks(void)
{
    static char stack[1 << 16];
    static ucontext_t back, coroutine;
    static volatile int depths[] = { 3, 0, 3 }, counts[] = { 5000, 1, 5000 };
    for (volatile int phase = 0; phase < 3; phase++) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
        coroutine.uc_link = &back;
        makecontext(&coroutine, allocate, 0);
        if (phase == 1)
            swapcontext(&back, &coroutine);
        for (int i = 0; i < counts[phase]; i++)
            descend(depths[phase]);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        change_stacks();
        return 0;
    }
    calls = mmap(NULL, STACKS * sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(calls != MAP_FAILED);
    unsigned seed = 1;
    visit(&seed);
    for (int i = 0; i < 3; i++)
        pthread_join(thread_start(visit, &seed), NULL);
    if (fork() == 0) {
        visit(&seed);
        _exit(0);
    }
    wait(NULL);
    for (long long end = clock_us(CLOCK_MONOTONIC) + 1000000; clock_us(CLOCK_MONOTONIC) < end;)
        visit(&seed);
    for (int stack = 0; stack < STACKS; stack++)
        printf("%ld\n", calls[stack]);
    return 0;
}
