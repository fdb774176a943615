#include "report/query/sizes.h"

struct sighting {
    struct size size;
    int64_t growth[SPACE_COUNT]; /* Of the live bytes, in its slice. */
};

typedef ARRAY(struct sighting) sighting_list;

static int by_process_and_time(const void *left, const void *right)
{
    const struct size *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

static sighting_list find_sightings(const struct profile *profile, const bool *chosen)
{
    sighting_list sightings = { 0 };
    struct idmap places = { 0 };
    array_each(sample, &profile->memory) {
        const struct slice *slice = &profile->slices.items[sample->slice];
        struct size size = { slice->start_ns, slice->end_ns, sample->process, sample->resident_bytes, { 0 } };
        if (!chosen[sample->process])
            continue;
        memcpy(size.bytes, sample->bytes, sizeof size.bytes);
        array_push(&sightings, (struct sighting){ .size = size });
        *idmap_at(&places, sample->process, sample->slice) = sightings.count;
    }
    array_each(run, &profile->runs) {
        uint32_t process = profile->threads.items[run->thread].process;
        uint32_t place = run->column == COLUMN_LIVE ? idmap_get(&places, process, run->slice) : 0;
        for (uint32_t i = 0; place && sightings.items && i < run->count; i++)
            sightings.items[place - 1].growth[run->space] += profile->costs.items[run->first + i].value;
    }
    idmap_free(&places);
    array_sort(&sightings, by_process_and_time);
    return sightings;
}

size_list sizes_over_time(const struct profile *profile, const bool *chosen)
{
    sighting_list sightings = find_sightings(profile, chosen);
    size_list sizes = { 0 };
    int64_t live[SPACE_COUNT] = { 0 };
    array_each(sighting, &sightings) {
        const struct size *size = &sighting->size;
        const struct process *process = &profile->processes.items[size->process];
        const struct size *next =
            sighting + 1 < sightings.items + sightings.count && sighting[1].size.process == size->process
                ? &sighting[1].size
                : NULL;
        uint64_t end_ns = process->ending == ENDING_RUNNING
                              ? profile->recordings.items[process->recording].end_ns
                              : process->end_ns;
        struct size idle = {
            size->end_ns, next ? next->start_ns : end_ns, size->process, size->resident_bytes, { 0 }
        };
        /* The slices on either side may each have had a passing peak. Live bytes say more, if all are known.
         */
        for (int space = 0; space < SPACE_COUNT; space++) {
            live[space] += sighting->growth[space];
            uint64_t bound = process->unseen_frees.partial ? UINT64_MAX : (uint64_t)MAX(live[space], 0);
            idle.bytes[space] = MIN(MIN(size->bytes[space], next ? next->bytes[space] : UINT64_MAX), bound);
            live[space] = next ? live[space] : 0;
        }
        array_push(&sizes, *size);
        if (idle.start_ns < idle.end_ns)
            array_push(&sizes, idle);
    }
    array_free(&sightings);
    return sizes;
}
