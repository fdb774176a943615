/* Regions that are reached by jumps, and two whose bodies are equal. */
#include <stdlib.h>

#define APART __attribute__((noinline))

void *volatile kept;

APART void solve(void)
{
#pragma omp parallel num_threads(2)
    kept = malloc(7201);
}

APART void step(void)
{
    kept = 0;
    solve();
}

APART void idle(void)
{
#pragma omp parallel num_threads(2)
    kept = malloc(7202);
    kept = (void *)idle;
}

APART void work(void)
{
#pragma omp parallel num_threads(2)
    kept = malloc(7202);
    kept = 0;
}

int main(int argc, char **argv)
{
    step();
    if (argc > 1)
        idle();
    work();
    return !argv;
}
