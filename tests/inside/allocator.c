/* allocator.c COUNT: four threads each allocate COUNT blocks of 777 bytes, and hand them to one another to
 * free. Then the main thread keeps 10 blocks of 1 MiB, and fails to resize one. */
#include "tests/subject.h"

#include <ringprof.h>
#include <stdatomic.h>
#include <stdint.h>

static long count;
static void *_Atomic mailbox;

DISTINCT static void *churn(void *unused)
{
    RINGPROF_SCOPE("churn");
    for (long i = 0; i < count; i++)
        free(atomic_exchange(&mailbox, malloc(777)));
    return unused;
}

DISTINCT static void hoard(void)
{
    static void *volatile kept[10];
    for (int i = 0; i < 10; i++)
        kept[i] = malloc(1 << 20);
    REQUIRE(!realloc(kept[0], PTRDIFF_MAX));
}

int main(int argc, char **argv)
{
    count = atol(argv[argc - 1]);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = thread_start(churn, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    free(mailbox);
    hoard();
    return 3;
}
