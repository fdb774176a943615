/* crowd: has 100 threads, of which the last is busy, and prints a line once they have started. */
#include "tests/subject.h"

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void *work(void *unused)
{
    SPIN_MS(100000);
    return unused;
}

int main(void)
{
    for (int i = 2; i < 100; i++)
        thread_start(rest, NULL);
    pthread_t last = thread_start(work, NULL);
    REQUIRE(write(STDOUT_FILENO, "\n", 1) == 1);
    return pthread_join(last, NULL);
}
