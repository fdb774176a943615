/* churn: four threads each fill a search tree with strings, then free the tree of the next thread.
 * All trees are whole at one moment, so the peak is the same in every run. */
#include "tests/subject.h"

#include <search.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 8, KEYS = 50000 };

static void *trees[THREADS];
static pthread_barrier_t step;

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

DISTINCT static void fill(void **tree, unsigned seed)
{
    for (int i = 0; i < KEYS; i++) {
        char *key;
        REQUIRE(asprintf(&key, "%x:%0*d", rand_r(&seed), 8 + i % 64, i) > 0);
        REQUIRE(tsearch(key, tree, compare));
    }
}

static void *work(void *tree)
{
    long self = (void **)tree - trees;
    void **next = &trees[(self + 1) % THREADS];
    for (int round = 0; round < ROUNDS; round++) {
        fill(tree, round * THREADS + self);
        pthread_barrier_wait(&step);
        tdestroy(*next, free);
        *next = NULL;
        pthread_barrier_wait(&step);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&step, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        threads[i] = thread_start(work, &trees[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
