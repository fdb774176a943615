/* chain.c: outer() calls middle(), which allocates, spins and sleeps. No frame has a frame pointer. */
#include "tests/subject.h"

DISTINCT static void allocates(void)
{
    void *block = malloc(4321);
    USE(block);
    free(block);
}

DISTINCT static void spins(void)
{
    SPIN_MS(80);
}

DISTINCT static void sleeps(void)
{
    usleep(150000);
    USE(0);
}

DISTINCT static void middle(void)
{
    char buffer[300];
    USE(buffer);
    allocates();
    spins();
    sleeps();
    USE(buffer);
}

DISTINCT void through(void (*callee)(void))
{
    callee();
    USE(0);
}

DISTINCT void outer(void)
{
    middle();
    USE(0);
}
