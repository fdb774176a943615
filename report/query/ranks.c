#include "report/query/ranks.h"

static int least_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return COMPARE(a->work, b->work) ?: COMPARE(a->number, b->number);
}

/* Only time is spent waiting. */
static struct activity activity_of(const struct stacks *stacks, const struct share *share)
{
    const struct profile *profile = stacks->profile;
    return profile->activities && stacks->metric->unit == UNIT_NANOSECONDS
               ? profile->activities[profile->costs.items[share->next - 1].node]
               : (struct activity){ 0 };
}

static uint32_t find_culprit(const struct ranks *ranks, const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    int64_t last = ranks->list.items[ranks->list.count - 1].number;
    double *excess = xcalloc(profile->functions.count, sizeof *excess),
           others = (double)ranks->list.count - 1;
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);) {
        int64_t rank = thread_process(profile, share.thread)->rank;
        if (rank >= 0 && activity_of(stacks, &share).kind == ACTIVITY_WORK)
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

static void add_call(struct rank *rank, const struct profile *profile, struct idmap *places, uint32_t call,
                     int64_t value)
{
    uint32_t *place = idmap_at(places, call, rank->number);
    if (!*place) {
        array_push(&rank->calls, (struct row){ function_name(profile, call), call, 0, 0 });
        *place = rank->calls.count;
    }
    rank->calls.items[*place - 1].value += value;
}

/* `places` has each rank's in the list, plus one, under 0, and here gains those of its calls. */
static void add_up(struct ranks *ranks, const struct stacks *stacks, struct idmap *places)
{
    bool has_mpi = false, has_openmp = false;
    for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);) {
        uint32_t place = idmap_get(places, 0, thread_process(stacks->profile, share.thread)->rank);
        if (!place)
            continue;
        struct rank *rank = &ranks->list.items[place - 1];
        struct activity activity = activity_of(stacks, &share);
        rank->value += share.value;
        rank->work += activity.kind == ACTIVITY_WORK ? share.value : 0;
        if (activity.kind == ACTIVITY_MPI)
            add_call(rank, stacks->profile, places, activity.call, share.value);
        has_mpi |= activity.kind == ACTIVITY_MPI || activity.kind == ACTIVITY_HELPER;
        has_openmp |= activity.kind == ACTIVITY_OPENMP;
    }
    ranks->work_title = has_mpi && has_openmp ? "outside MPI and OpenMP's waits"
                        : has_mpi             ? "outside MPI"
                        : has_openmp          ? "outside OpenMP's waits"
                                              : NULL;
    array_each(rank, &ranks->list)
        rank->work = ranks->work_title ? rank->work : rank->value;
    array_sort(&ranks->list, least_first);
    const struct rank *list = ranks->list.items;
    ranks->median_work = (list[(ranks->list.count - 1) / 2].work + list[ranks->list.count / 2].work) / 2;
    ranks->culprit = find_culprit(ranks, stacks);
}

struct ranks ranks_measure(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    struct ranks ranks = { 0 };
    struct idmap places = { 0 };
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        if (process->rank >= 0 && stacks->selection.processes[id] && !idmap_get(&places, 0, process->rank)) {
            array_push(&ranks.list,
                       (struct rank){ .number = process->rank,
                                      .host = profile->recordings.items[process->recording].host });
            *idmap_at(&places, 0, process->rank) = ranks.list.count;
        }
    }
    if (ranks.list.count < 2)
        ranks.list.count = 0;
    else
        add_up(&ranks, stacks, &places);
    idmap_free(&places);
    return ranks;
}

void ranks_free(struct ranks *ranks)
{
    array_each(rank, &ranks->list)
        array_free(&rank->calls);
    array_free(&ranks->list);
}

void ranks_note_spread(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    enum unit unit = stacks->metric->unit;
    struct ranks ranks = ranks_measure(stacks);
    if (ranks.list.count && stacks->total) {
        const struct rank *least = ranks.list.items, *most = least + ranks.list.count - 1;
        bool stands_out = ranks.culprit && most->work - ranks.median_work > ranks.median_work / 10;
        profile_note(profile, "%zu ranks, %s%s%s: least %s, median %s, most %s in rank %lld%s%s",
                     ranks.list.count, stacks->metric->title, ranks.work_title ? " " : "",
                     ranks.work_title ?: "", amount(unit, least->work).text,
                     amount(unit, ranks.median_work).text, amount(unit, most->work).text,
                     (long long)most->number, stands_out ? ", which stands out in " : "",
                     stands_out ? function_name(profile, ranks.culprit) : "");
    }
    ranks_free(&ranks);
}
