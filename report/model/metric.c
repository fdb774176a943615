#include "report/model/metric.h"

#define CPU .modes = MODE_TIME | MODE_TIME_THREAD, .mode = "time", .charge = CHARGE_TIME
#define HEAP .modes = MODE_ALLOCATIONS, .mode = "allocations", .charge = CHARGE_ALLOCATION
#define WALL .modes = MODE_WALL, .mode = "wall", .charge = CHARGE_ELAPSED
#define LOCKS .modes = MODE_LOCKS, .mode = "locks", .charge = CHARGE_WAIT

/* clang-format off */
const struct metric metrics[] = {
    { "time", "CPU time, user and system", "CPU time",
      CPU, .is_default = true, .column = COLUMN_TIME, .unit = UNIT_NANOSECONDS },
    { "bytes", "bytes requested, freed or not", "bytes allocated",
      HEAP, .is_default = true, .column = COLUMN_BYTES, .unit = UNIT_BYTES },
    { "calls", "number of allocations", "allocations",
      HEAP, .column = COLUMN_CALLS, .unit = UNIT_COUNT },
    { "peak", "bytes in use at the process's peak", "bytes at the peak",
      HEAP, .column = COLUMN_PEAK, .unit = UNIT_BYTES },
    { "live", "bytes in use at the end; with --from, what grew", "live bytes",
      HEAP, .column = COLUMN_LIVE, .unit = UNIT_BYTES },
    { "temporary", "allocations freed before their thread made another", "temporary allocations",
      HEAP, .column = COLUMN_TEMPORARY, .unit = UNIT_COUNT },
    { "wall", "elapsed time of each thread, running or blocked", "wall time",
      WALL, .is_default = true, .column = COLUMN_WALL, .unit = UNIT_NANOSECONDS },
    { "lock_wait", "time waited for locks, by the waiter", "time waited for locks",
      LOCKS, .is_default = true, .column = COLUMN_LOCK_WAIT, .unit = UNIT_NANOSECONDS },
    { "lock_count", "number of waits for locks", "waits for locks",
      LOCKS, .column = COLUMN_LOCK_COUNT, .unit = UNIT_COUNT },
    { "lock_release", "time waited for locks, by who released them", "lock time by releaser",
      LOCKS, .column = COLUMN_LOCK_RELEASE, .unit = UNIT_NANOSECONDS },
    { 0 },
};
/* clang-format on */

const struct memory_kind memory_kinds[] = {
    [SPACE_HEAP] = { "heap", "malloc, new and their like" },
    [SPACE_MAPPED] = { "mapped", "the program's own anonymous mmap and sbrk" },
    [SPACE_POOL] = { "pool", "blocks that a pool reports through ringprof.h" },
    [SPACE_COUNT] = { 0 },
};

const struct metric *metric_of(enum column column)
{
    for (const struct metric *metric = metrics; metric->name; metric++)
        if (metric->column == column)
            return metric;
    return NULL;
}

const struct metric *metric_next_default(uint32_t modes, const struct metric *previous)
{
    for (const struct metric *metric = previous ? previous + 1 : metrics; metric->name; metric++)
        if (metric->is_default && (metric->modes & modes))
            return metric;
    return NULL;
}
