/* series.c: makes one run of the rotated files of a recording, in whatever order they were read. */
#include "report/model/loader.h"

static int by_series_and_time(const void *left, const void *right, void *context)
{
    const struct recording *all = context;
    const struct recording *a = &all[*(const uint32_t *)left], *b = &all[*(const uint32_t *)right];
    return COMPARE(a->series, b->series) ?: COMPARE(a->begin_ns, b->begin_ns) ?: COMPARE(a, b);
}

void series_join(struct profile *profile)
{
    struct recording *all = profile->recordings.items;
    size_t count = profile->recordings.count;
    uint32_t *ids = XNEWVEC(uint32_t, count);
    uint64_t paused_ns = 0;
    for (uint32_t id = 0; id < count; id++)
        ids[id] = id;
    qsort_r(ids, count, sizeof *ids, by_series_and_time, all);
    for (size_t i = 1; i < count; i++)
        all[ids[i]].previous = all[ids[i]].series == all[ids[i - 1]].series ? ids[i - 1] : 0;

    for (const uint32_t *id = ids + 1; id < ids + count; id++) {
        struct recording *recording = &all[*id];
        uint32_t previous = recording->previous;
        bool has_gap = series_has_gap_before(profile, recording);
        recording->series = previous ? all[previous].series : *id;
        /* A later file begins with whichever process was left. */
        recording->program = all[recording->series].program ?: recording->program;
        recording->covered_from_ns =
            previous && !has_gap ? all[previous].covered_from_ns : recording->begin_ns;
        paused_ns = MIN((previous ? paused_ns : 0) + recording->paused_ns, INT64_MAX / 2);
        profile->paused_ns = MAX(profile->paused_ns, paused_ns);
        profile->series_count += !previous;
        profile->has_gaps |= has_gap;
        profile->modes |= recording->modes;
        profile->begin_ns = id == ids + 1 ? recording->begin_ns : MIN(profile->begin_ns, recording->begin_ns);
        profile->end_ns = MAX(profile->end_ns, recording->end_ns);
    }
    array_each(process, &profile->processes)
        process->unseen_frees.partial = process->start_ns < all[process->recording].covered_from_ns;
    free(ids);
}
