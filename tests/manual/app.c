/* Stands for ./app in the manual's commands: it computes, allocates, waits for a lock and has a timer. As
 * ./server it goes on until it is ended. */
#include "preload/ringprof.h"
#include "tests/subject.h"

#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

DISTINCT static void parse(void)
{
    RINGPROF_SCOPE("parse");
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(5000);
        USE(block);
        free(block);
    }
    SPIN_MS(20);
}

DISTINCT static void solve(void)
{
    SPIN_MS(30);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    pthread_mutex_lock(&lock);
    solve();
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argc;
    do {
        pthread_mutex_lock(&lock);
        pthread_t worker = thread_start(work, NULL);
        parse();
        pthread_mutex_unlock(&lock);
        pthread_join(worker, NULL);
    } while (strstr(argv[0], "server") && clock_us(CLOCK_PROCESS_CPUTIME_ID) < 30000000);
    return 0;
}
