/* sizes.c: a histogram of the sizes that a program asks for.
 *
 *     ringprof collect sizes.c ./app */
#include <inttypes.h>
#include <ringprof_monitor.h>

enum { BUCKETS = 64 };

struct histogram {
    uint64_t calls[BUCKETS], bytes[BUCKETS];
};

void *monitor_initialize(void)
{
    static struct histogram histogram;
    return &histogram;
}

enum ringprof_next monitor_filter(const struct ringprof_event *event, void *accumulator)
{
    struct histogram *histogram = accumulator;
    if (event->kind == RINGPROF_EVENT_ALLOC) {
        int bucket = event->size > 1 ? 64 - __builtin_clzll(event->size - 1) : 0;
        histogram->calls[bucket]++;
        histogram->bytes[bucket] += event->size;
    }
    return RINGPROF_CONTINUE;
}

void monitor_post_process(void *accumulator, FILE *result)
{
    const struct histogram *histogram = accumulator;
    fprintf(result, "%12s %12s %14s\n", "size up to", "calls", "bytes");
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        if (histogram->calls[bucket])
            fprintf(result, "%12" PRIu64 " %12" PRIu64 " %14" PRIu64 "\n", UINT64_C(1) << bucket,
                    histogram->calls[bucket], histogram->bytes[bucket]);
}
