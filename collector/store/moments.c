#include "collector/store/moments.h"

#include "common/base/sort.h"

#include <sys/param.h>

/* Each takes under 2.5 bytes of the file, and as a rule 1.5. */
enum { MOMENTS_A_SECOND = 5000, MOST_DOUBLINGS = 12 };

static bool is_kept(struct thread_cells *own, enum column column, uint64_t length_ns, uint64_t resolution_ns)
{
    if (length_ns >= resolution_ns)
        return true;
    uint64_t sum_ns = own->skipped_ns[column] % resolution_ns + length_ns;
    own->skipped_ns[column] = sum_ns % resolution_ns;
    return sum_ns >= resolution_ns;
}

void moment_add(uint32_t cell, enum column column, uint64_t start_ns, uint64_t length_ns)
{
    const struct thread *thread = cells.items[cell].thread;
    struct thread_cells *own = thread->cells;
    uint64_t period_ns = recording.shared.period_ns;
    struct cell_moment *last = own->moments.count ? &own->moments.items[own->moments.count - 1] : NULL;
    if (column == COLUMN_TIME)
        length_ns = MAX(length_ns, period_ns);
    else if (last && last->cell == cell && last->column == column &&
             last->start_ns + last->length_ns == start_ns) {
        last->length_ns += length_ns;
        return;
    }
    if (is_kept(own, column, length_ns, period_ns))
        array_push(&own->moments, (struct cell_moment){ start_ns, length_ns, cell, column });
}

/* A thread that sleeps through a slice needs no moment: a cost without any is spread evenly. */
static bool is_idle(const struct thread_cells *own)
{
    const struct cell_moment *only = own->moments.items;
    return own->moments.count == 1 && own->dirty.count == 1 && only->column == COLUMN_BLOCKED &&
           only->start_ns <= recording.slice_start_ns && cells.items[only->cell].thread->idle_since_ns &&
           cells.items[only->cell].thread->idle_since_ns <= recording.slice_start_ns;
}

uint64_t moments_choose_resolution(uint64_t slice_length_ns)
{
    static double spare; /* What earlier slices have left, for a burst. */
    uint64_t period_ns = recording.shared.period_ns;
    double room = spare + (double)slice_length_ns / SECOND * MOMENTS_A_SECOND,
           counts[MOST_DOUBLINGS + 1] = { 0 };
    array_each(process, &processes)
        array_each(thread, &(*process)->dirty_threads) {
            if (is_idle((*thread)->cells))
                continue;
            array_each(moment, &(*thread)->cells->moments) {
                double periods = (double)MAX(moment->length_ns, period_ns) / (double)period_ns;
                for (int i = 0; i <= MOST_DOUBLINGS; i++)
                    counts[i] += MIN(periods / (1 << i), 1);
            }
        }
    int doublings = 0;
    while (doublings < MOST_DOUBLINGS && counts[doublings] > room && period_ns << doublings < SECOND)
        doublings++;
    spare = MIN(MAX(room - counts[doublings], 0), MOMENTS_A_SECOND);
    return period_ns << doublings;
}

void moments_thin(struct thread *thread, uint64_t resolution_ns)
{
    struct thread_cells *own = thread->cells;
    uint64_t period_ns = recording.shared.period_ns;
    if (is_idle(own))
        own->moments.count = 0;
    array_sort_by_key(&own->moments);
    array_filter(moment, &own->moments,
                 is_kept(own, moment->column, MAX(moment->length_ns, period_ns), resolution_ns));
}
