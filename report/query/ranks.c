#include "report/query/ranks.h"

static int least_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return COMPARE(a->work, b->work) ?: COMPARE(a->number, b->number);
}

static int64_t rank_of_thread(const struct profile *profile, uint32_t thread)
{
    return profile->recordings.items[thread_process(profile, thread)->recording].rank;
}

/* For each node, whether it is inside a call to MPI. The caller frees the result. */
static bool *find_mpi_calls(const struct stacks *stacks)
{
    bool *inside = xcalloc(stacks->nodes.count, sizeof *inside);
    for (uint32_t id = 1; stacks->metric->unit == UNIT_NANOSECONDS && id < stacks->nodes.count; id++) {
        const char *name = stacks_name(stacks, id);
        inside[id] = inside[stacks->nodes.items[id].parent] || strncasecmp(name, "MPI_", 4) == 0 ||
                     strncasecmp(name, "PMPI_", 5) == 0;
    }
    return inside;
}

static uint32_t find_culprit(const struct ranks *ranks, const struct stacks *stacks, const bool *in_mpi)
{
    const struct profile *profile = stacks->profile;
    int64_t last = ranks->list.items[ranks->list.count - 1].number;
    double *excess = xcalloc(profile->functions.count, sizeof *excess),
           others = (double)ranks->list.count - 1;
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);) {
        int64_t rank = rank_of_thread(profile, share.thread);
        if (rank >= 0 && !in_mpi[share.node])
            excess[stacks->nodes.items[share.node].function] +=
                (double)share.value / (rank == last ? 1 : -others);
    }
    uint32_t culprit = 0;
    for (uint32_t function = MARKER_LIMIT + 1; function < profile->functions.count; function++)
        if (excess[function] > excess[culprit])
            culprit = function;
    free(excess);
    return culprit;
}

static void add_up(struct ranks *ranks, const struct stacks *stacks, const struct idmap *places)
{
    bool *in_mpi = find_mpi_calls(stacks);
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);) {
        uint32_t place = idmap_get(places, 0, rank_of_thread(stacks->profile, share.thread));
        if (!place)
            continue;
        ranks->list.items[place - 1].value += share.value;
        ranks->list.items[place - 1].work += in_mpi[share.node] ? 0 : share.value;
        ranks->calls_mpi |= in_mpi[share.node];
    }
    array_sort(&ranks->list, least_first);
    const struct rank *list = ranks->list.items;
    ranks->median_work = (list[(ranks->list.count - 1) / 2].work + list[ranks->list.count / 2].work) / 2;
    ranks->culprit = find_culprit(ranks, stacks, in_mpi);
    free(in_mpi);
}

struct ranks ranks_measure(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    struct ranks ranks = { 0 };
    struct idmap places = { 0 };
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct recording *recording =
            &profile->recordings.items[profile->processes.items[id].recording];
        if (recording->rank >= 0 && stacks->selection.processes[id] &&
            !idmap_get(&places, 0, recording->rank)) {
            array_push(&ranks.list, (struct rank){ .number = recording->rank, .host = recording->host });
            *idmap_at(&places, 0, recording->rank) = ranks.list.count;
        }
    }
    if (ranks.list.count < 2)
        ranks.list.count = 0;
    else
        add_up(&ranks, stacks, &places);
    idmap_free(&places);
    return ranks;
}

void ranks_note_spread(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    enum unit unit = stacks->metric->unit;
    struct ranks ranks = ranks_measure(stacks);
    if (ranks.list.count && stacks->total) {
        const struct rank *least = ranks.list.items, *most = least + ranks.list.count - 1;
        bool stands_out = ranks.culprit && most->work - ranks.median_work > ranks.median_work / 10;
        profile_note(profile, "%zu ranks, %s%s: least %s, median %s, most %s in rank %lld%s%s",
                     ranks.list.count, stacks->metric->title, ranks.calls_mpi ? " outside MPI" : "",
                     amount(unit, least->work).text, amount(unit, ranks.median_work).text,
                     amount(unit, most->work).text, (long long)most->number,
                     stands_out ? ", which stands out in " : "",
                     stands_out ? function_name(profile, ranks.culprit) : "");
    }
    array_free(&ranks.list);
}
