#include "collector/analyses/footprint/sharing.h"

#include <sys/param.h>

static int by_place(const void *left, const void *right)
{
    const struct file_run *a = left, *b = right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->start, b->start);
}

static void append(file_runs *all, const file_runs *more)
{
    array_each(run, more)
        array_push(all, *run);
}

/* Frees the list. */
static int64_t count_once(file_runs *all)
{
    array_sort(all, by_place);
    uint64_t file = 0, end = 0, bytes = 0;
    array_each(run, all) {
        end = run->file == file ? MAX(end, run->start) : run->start;
        bytes += run->end > end ? run->end - end : 0;
        end = MAX(end, run->end);
        file = run->file;
    }
    array_free(all);
    return (int64_t)bytes;
}

/* Forks have their pages at the same addresses. */
static int64_t repeated_in(uint64_t family)
{
    file_runs all = { 0 };
    int64_t sum = 0, largest = 0;
    each_resident(process) {
        const struct resident *resident = resident_of(*process);
        if (resident->family != family)
            continue;
        append(&all, &resident->latest.forked);
        sum += resident->latest.forked_bytes;
        largest = MAX(largest, resident->latest.forked_bytes);
    }
    int64_t once = count_once(&all);
    return MAX(sum - MAX(once, largest), 0);
}

struct sharing sharing_find(void)
{
    static struct sharing found;
    static uint64_t found_for;
    uint64_t state = 0;
    each_resident(process) {
        const struct census *census = &resident_of(*process)->latest;
        state = state * 1000003 + (*process)->serial + census->snapshot.time_ns + census->forked_bytes;
    }
    if (state == found_for)
        return found;
    found_for = state;
    found = (struct sharing){ 0 };
    file_runs files = { 0 };
    struct idmap families = { 0 };
    each_resident(process) {
        const struct resident *resident = resident_of(*process);
        append(&files, &resident->latest.files);
        found.in_files -= resident->latest.mapped_shared_bytes;
        if (resident->latest.forked_bytes && !(*idmap_at(&families, 0, resident->family))++)
            found.repeated += repeated_in(resident->family);
    }
    found.in_files += count_once(&files);
    found.in_files = MAX(found.in_files, 0);
    idmap_free(&families);
    return found;
}
