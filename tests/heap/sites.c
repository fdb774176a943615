/* Allocates under thousands of stacks that have the same innermost frames at the same addresses, some often
 * and some seldom: in the first thread, in later ones that take over each other's state, and in a fork. Then
 * it does so for a second. Prints how many calls each stack has had. */
#include "tests/subject.h"

#include <sys/mman.h>
#include <sys/wait.h>

enum { DIGITS = 7, STACKS = 1 << 2 * DIGITS, FEW = 64 };

static long *calls;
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

int main(void)
{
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
