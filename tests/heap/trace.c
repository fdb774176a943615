/* trace SEED THREADS: allocates, resizes and frees at random, and prints what a simple model makes of that,
 * as lines of METRIC SITE VALUE. With a third argument the threads do not take turns, and the model has no
 * peak. */
#include "tests/subject.h"

#include <stdbool.h>
#include <string.h>

enum { SITES = 4, PLACES = 256, STEPS = 60000, MAX_THREADS = 8 };
enum metric { BYTES, CALLS, LIVE, TEMPORARY, PEAK, METRICS };

static struct place {
    pthread_mutex_t lock;
    void *block;
    long size, serial;
    int site;
} places[PLACES];

static _Atomic long model[METRICS][SITES], serials;
static long live_bytes, peak_bytes, thread_count;
static bool takes_turns;
static pthread_barrier_t barrier;

#define SITE(n)                                                                            \
    DISTINCT static void *site_##n(void *old, size_t size)                                 \
    {                                                                                      \
        void *block = old ? realloc(old, size) : (n) % 2 ? malloc(size) : calloc(size, 1); \
        USE(block);                                                                        \
        return block;                                                                      \
    }
SITE(0)
SITE(1)
SITE(2)
SITE(3)

static void change_live(int site, long bytes)
{
    model[LIVE][site] += bytes;
    if (takes_turns && (live_bytes += bytes) > peak_bytes) {
        peak_bytes = live_bytes;
        for (int i = 0; i < SITES; i++)
            model[PEAK][i] = model[LIVE][i];
    }
}

static void step(struct place *place, unsigned *seed, long *last_serial)
{
    static void *(*const sites[SITES])(void *, size_t) = { site_0, site_1, site_2, site_3 };
    if (place->block) {
        model[TEMPORARY][place->site] += place->serial == *last_serial;
        change_live(place->site, -place->size);
        if (rand_r(seed) % 3) {
            free(place->block);
            place->block = NULL;
            return;
        }
    }
    place->site = rand_r(seed) % SITES;
    place->size = 1 + rand_r(seed) % (rand_r(seed) % 50 ? 200 : 200000);
    place->block = sites[place->site](place->block, place->size);
    *last_serial = place->serial = ++serials;
    model[BYTES][place->site] += place->size;
    model[CALLS][place->site]++;
    change_live(place->site, place->size);
}

static void *run(void *argument)
{
    unsigned seed = (unsigned)(size_t)argument;
    long last_serial = 0;
    pthread_barrier_wait(&barrier); /* Starting a thread allocates. */
    for (int i = 0, index = 0; i < STEPS / thread_count; i++) {
        index = rand_r(&seed) % 4 ? rand_r(&seed) % PLACES : index;
        pthread_mutex_t *lock = &places[takes_turns ? 0 : index].lock;
        pthread_mutex_lock(lock);
        step(&places[index], &seed, &last_serial);
        pthread_mutex_unlock(lock);
    }
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    size_t seed = strtoul(argv[1], NULL, 10) * MAX_THREADS;
    thread_count = strtol(argv[2], NULL, 10);
    takes_turns = argc == 3;
    REQUIRE(thread_count > 0 && thread_count <= MAX_THREADS);
    pthread_barrier_init(&barrier, NULL, thread_count);
    for (long i = 1; i < thread_count; i++)
        thread_start(run, (void *)(seed + i));
    run((void *)seed);

    static const char *const names[METRICS] = { "bytes", "calls", "live", "temporary", "peak" };
    for (int metric = 0; metric < (takes_turns ? METRICS : PEAK); metric++)
        for (int site = 0; site < SITES; site++) {
            char line[64];
            int size =
                snprintf(line, sizeof line, "%s site_%d %ld\n", names[metric], site, model[metric][site]);
            REQUIRE(write(STDOUT_FILENO, line, size) == size);
        }
    return 0;
}
