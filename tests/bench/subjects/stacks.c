/* stacks COUNT SECONDS: leaves a block live under each of so many different stacks, then serves small
 * requests. Prints the longest pause between two of those, in ms. */
#include "tests/subject.h"

static void *volatile newest;
static void (*const branches[10])(long number, int depth);

#define BRANCH(digit)                                           \
    DISTINCT static void branch_##digit(long number, int depth) \
    {                                                           \
        if (depth)                                              \
            branches[number % 10](number / 10, depth - 1);      \
        else                                                    \
            newest = malloc(16 + (digit));                      \
        USE(depth);                                             \
    }

BRANCH(0)
BRANCH(1)
BRANCH(2)
BRANCH(3)
BRANCH(4)
BRANCH(5)
BRANCH(6)
BRANCH(7)
BRANCH(8)
BRANCH(9)

static void (*const branches[10])(long, int) = { branch_0, branch_1, branch_2, branch_3, branch_4,
                                                 branch_5, branch_6, branch_7, branch_8, branch_9 };

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (long i = 0; i < atol(argv[1]); i++)
        branch_0(i, 6);
    long long last = clock_us(CLOCK_MONOTONIC), end = last + 1000000LL * atol(argv[2]), longest = 0;
    for (long long now; (now = clock_us(CLOCK_MONOTONIC)) < end; last = now) {
        longest = now - last > longest ? now - last : longest;
        void *block = malloc(8);
        USE(block);
        free(block);
        for (volatile int turn = 0; turn < 300; turn++)
            continue;
    }
    printf("%f\n", (double)longest / 1000);
    return 0;
}
