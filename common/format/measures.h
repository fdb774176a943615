/* measures.h: what can be recorded. The enumerations, the parser of modes, the help, the collector's store
 * and the report's metrics are all made from this table. Its numbers are stored in files: never reuse one.
 *
 *   MODE(NAME, bit, "name", "summary", its columns)
 *   METRIC(NAME, number, modes that record it, unit, rules for who is charged, "name", "title", "summary")
 *   COLUMN(NAME, number, modes that record it), for one that no report lists by itself
 *
 * A mode's first metric is its default. Columns add up over slices, but for PEAK and those from RESIDENT to
 * TREE_RESIDENT: each of these describes one moment. */
#pragma once

#define MODES_CPU (MODE_TIME | MODE_TIME_THREAD)

/* clang-format off */
#define MEASURES(MODE, METRIC, COLUMN) \
    MODE(TIME, 0, "time", "CPU time of the whole process tree", \
        METRIC(TIME, 0, MODES_CPU, NANOSECONDS, TIME, "time", "CPU time", "CPU time, user and system") \
        COLUMN(SAMPLES, 1, MODES_CPU) \
        COLUMN(REGION_TIME, 18, MODES_CPU | MODE_WALL) \
        COLUMN(REGION_THREAD_TIME, 19, MODES_CPU | MODE_WALL) \
        COLUMN(REGION_WAITING, 20, MODES_CPU | MODE_WALL) \
        COLUMN(REGION_EXCESS, 21, MODES_CPU | MODE_WALL)) \
    MODE(TIME_THREAD, 1, "time_thread", "CPU time of each thread apart", ) \
    MODE(LEAKS, 6, "leaks", "allocations, and at each exit a scan for the blocks that nothing points to", \
        METRIC(LOST, 15, MODE_LEAKS, BYTES, ALLOCATION, "lost", "lost bytes", \
               "bytes that nothing pointed to at the exit")) \
    MODE(ALLOCATIONS, 2, "allocations", "every allocation and free: bytes, calls, peak, what is not freed, churn", \
        METRIC(BYTES, 2, MODE_ALLOCATIONS, BYTES, ALLOCATION, "bytes", "bytes allocated", \
               "bytes requested, freed or not") \
        METRIC(CALLS, 3, MODE_ALLOCATIONS, COUNT, ALLOCATION, "calls", "allocations", "number of allocations") \
        METRIC(PEAK, 7, MODE_ALLOCATIONS, BYTES, ALLOCATION, "peak", "bytes at the peak", \
               "bytes in use when the processes together had the most") \
        METRIC(RESIDENT, 14, MODE_ALLOCATIONS, BYTES, ALLOCATION, "resident", "resident bytes", \
               "bytes really in RAM when the processes together had the most") \
        METRIC(LIVE, 5, MODE_ALLOCATIONS, BYTES, ALLOCATION, "live", "live bytes", \
               "bytes in use at the end; with --from, what grew") \
        METRIC(TEMPORARY, 4, MODE_ALLOCATIONS, COUNT, ALLOCATION, "temporary", "temporary allocations", \
               "allocations freed before their thread made another") \
        COLUMN(LIVE_BLOCKS, 6, MODE_ALLOCATIONS) \
        COLUMN(TREE_PEAK, 16, MODE_ALLOCATIONS) \
        COLUMN(TREE_RESIDENT, 17, MODE_ALLOCATIONS)) \
    MODE(FAULTS, 7, "faults", "memory that was touched first, by page faults; for any allocator", \
        METRIC(FAULTS, 13, MODE_FAULTS, BYTES, TOUCH, "faults", "bytes faulted in", \
               "bytes of the pages that faults brought in, by the stack that touched them")) \
    MODE(TIMERS, 3, "timers", "the program's own named timers", ) \
    MODE(WALL, 4, "wall", "elapsed time of every thread, running or blocked", \
        METRIC(WALL, 8, MODE_WALL, NANOSECONDS, ELAPSED, "wall", "wall time", \
               "elapsed time of each thread, running or blocked") \
        COLUMN(BLOCKED, 9, MODE_WALL)) \
    MODE(LOCKS, 5, "locks", "time spent waiting for locks", \
        METRIC(LOCK_WAIT, 10, MODE_LOCKS, NANOSECONDS, WAIT, "lock_wait", "time waited for locks", \
               "time waited for locks, by the waiter") \
        METRIC(LOCK_COUNT, 11, MODE_LOCKS, COUNT, WAIT, "lock_count", "waits for locks", \
               "number of waits for locks") \
        METRIC(LOCK_RELEASE, 12, MODE_LOCKS, NANOSECONDS, WAIT, "lock_release", "lock time by releaser", \
               "time waited for locks, by who released them"))

/* For those who walk the table. */
#define MEASURE_SKIP(...)
#define MEASURE_COLUMNS(name, bit, text, summary, ...) __VA_ARGS__

#define MEASURE_MODE(name, bit, ...) MODE_##name = 1 << (bit),
#define MEASURE_COLUMN(name, number, ...) COLUMN_##name = (number),
#define MEASURE_ONE(...) +1 /* NOLINT: a term of a sum. */

enum mode { MEASURES(MEASURE_MODE, MEASURE_SKIP, MEASURE_SKIP) };

enum column {
    MEASURES(MEASURE_COLUMNS, MEASURE_COLUMN, MEASURE_COLUMN)
    COLUMN_COUNT = MEASURES(MEASURE_COLUMNS, MEASURE_ONE, MEASURE_ONE),
    CELL_COLUMNS = COLUMN_RESIDENT /* Those before it. */
};
/* clang-format on */
