/* Spends known CPU times in known functions, and prints its CPU time in milliseconds. With an argument, on
 * two threads. */
#include "tests/subject.h"

static long scale = 1;

#define PHASE(name, ms)             \
    DISTINCT static void name(void) \
    {                               \
        SPIN_MS(scale *(ms));       \
    }

PHASE(solve, 600)
PHASE(parse, 300)
PHASE(write_out, 100)

static void *helper(void *unused)
{
    pthread_setname_np(pthread_self(), "helper one");
    parse();
    write_out();
    return unused;
}

int main(int argc, char **argv)
{
    scale = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    pthread_t thread = argc > 1 ? thread_start(helper, NULL) : 0;
    solve();
    if (argc > 1) {
        pthread_join(thread, NULL);
    } else {
        parse();
        write_out();
    }
    printf("%lld\n", clock_us(CLOCK_PROCESS_CPUTIME_ID) / 1000);
    return 0;
}
