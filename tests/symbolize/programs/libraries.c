/* Spends its time in libc, in the vDSO, and in code inlined from a system header. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile long sink;

__attribute__((noinline)) static void parse(void)
{
    for (const char *volatile text = "123456789012345678"; clock() < CLOCKS_PER_SEC / 10;)
        for (int i = 0; i < 10000; i++)
            sink = atol(text);
}

__attribute__((noinline)) static void watch_clock(void)
{
    for (struct timespec now; clock() < CLOCKS_PER_SEC / 5;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void)
{
    parse();
    watch_clock();
    return 0;
}
