/* constructs.c: reaches the runtime by each way that has a hook, and prints what comes out. As a library, it
 * does so in constructs(). */
#include "tests/parallel/openmp.h"

#include <sys/wait.h>

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FORTY(X) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4)
#define PRAGMA(text) _Pragma(#text)

static int squares[100];

static void print_squares(void)
{
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += squares[i];
    printf("squares %d\n", sum);
}

/* With constant bounds, gcc opens the region and its loop in one call. */
#define LOOP(...)                                  \
    PRAGMA(omp parallel for schedule(__VA_ARGS__)) \
    for (int i = 3; i < 100; i += 2)               \
        squares[i] += i * i;                       \
    print_squares()

static void loops(void)
{
    LOOP(dynamic, 7);
    LOOP(guided, 3);
    LOOP(runtime);
    LOOP(monotonic : dynamic, 7);
    LOOP(monotonic : guided, 3);
    LOOP(monotonic : runtime);
    LOOP(nonmonotonic : runtime);
#pragma omp parallel sections
    {
#pragma omp section
        squares[0] = 1;
#pragma omp section
        squares[2] = 2;
    }
    print_squares();
}

static void many_arguments(void)
{
#define DECLARE(n) int shared_##n = (n);
#define CHANGE(n) shared_##n *= (n);
#define PRINT(n) printf("%d ", shared_##n);
    FORTY(DECLARE)
    double copied = 0.5, sum = 0;
#pragma omp parallel firstprivate(copied) reduction(+ : sum)
    {
        sum += copied;
#pragma omp single
        {
            FORTY(CHANGE)
        }
    }
    FORTY(PRINT)
    printf("%g\n", sum);
}

static void meetings(void)
{
    int sum = 0, copies = 0;
#pragma omp parallel num_threads(6) reduction(+ : copies)
    {
        int chosen = 0;
#pragma omp single copyprivate(chosen)
        chosen = 7;
        copies += chosen;
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 50; i++) {
#pragma omp parallel if (0)
            {
#pragma omp barrier
            } sum += i;
        }
    }
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 1000;
    }
#pragma omp parallel
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
#pragma omp barrier
    }
    printf("meetings %d %d\n", sum, copies);
}

static int nest(int depth)
{
    int sum = 0;
#pragma omp parallel num_threads(depth > 10 ? 2 : 1) reduction(+ : sum)
    sum += depth ? nest(depth - 1) : 1;
    return sum;
}

DISTINCT static void spin_in_each(void)
{
#pragma omp parallel
    SPIN_MS(40);
}

void constructs(void);
void constructs(void)
{
    loops();
    many_arguments();
    meetings();
    omp_set_max_active_levels(20);
    printf("nested %d\n", nest(12));
    spin_in_each();
    fflush(stdout);
}

int main(void)
{
    pid_t child = fork();
    if (child)
        REQUIRE(waitpid(child, NULL, 0) == child);
    constructs();
    return 0;
}
