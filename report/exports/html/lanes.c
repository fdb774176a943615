#include "report/exports/html/lanes.h"

#include "report/query/clusters.h"
#include "report/query/states.h"

#include <math.h>

enum { MOST_LANES = 10 };

/* Wall time shows which threads do the same. Without it their names must serve. */
static uint32_t *find_likeness(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    uint32_t *kinds = xcalloc(profile->threads.count, sizeof *kinds), count = 0;
    struct stacks wall;
    if (stacks_select(&wall, profile, stacks->query, metric_of(COLUMN_WALL), &(struct error){ "" })) {
        stacks_fill(&wall, PER_CALLER);
        cluster_list clusters = clusters_find(&wall);
        array_each(cluster, &clusters)
            array_each(id, &cluster->threads)
                kinds[*id] = cluster - clusters.items + 1;
        count = clusters.count;
        clusters_free(&clusters);
    }
    stacks_free(&wall);
    struct idmap names = { 0 };
    for (uint32_t id = 1; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];
        const char *stem = profile_text(profile, thread->name, thread_stem_size(thread->name));
        uint32_t *kind = idmap_at(&names, thread->flags & THREAD_MAIN, (uintptr_t)stem);
        *kind = *kind ?: ++count;
        kinds[id] = kinds[id] ?: *kind;
    }
    idmap_free(&names);
    return kinds;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->threads.items[0], b->threads.items[0]);
}

static int eldest_first(const void *left, const void *right, void *threads)
{
    const struct thread *a = (const struct thread *)threads + *(const uint32_t *)left;
    const struct thread *b = (const struct thread *)threads + *(const uint32_t *)right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a, b);
}

lane_list lanes_make(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    struct states *states = states_of_threads(profile, &stacks->selection);
    id_list shown = { 0 };
    for (uint32_t id = 1; id < profile->threads.count; id++)
        if (stacks->selection.threads[id] &&
            (states[id].running_ns || states[id].ready_ns || states[id].blocked_ns))
            array_push(&shown, id);
    if (shown.count)
        qsort_r(shown.items, shown.count, sizeof *shown.items, eldest_first, profile->threads.items);
    uint32_t *kinds = shown.count > MOST_LANES ? find_likeness(stacks) : NULL;
    lane_list lanes = { 0 };
    struct idmap places = { 0 };
    array_each(id, &shown) {
        uint32_t *place = idmap_at(&places, 0, kinds ? kinds[*id] : *id);
        if (!*place || !lanes.count) {
            array_push(&lanes, (struct lane){ 0 });
            *place = lanes.count;
        }
        array_push(&lanes.items[*place - 1].threads, *id);
        lanes.items[*place - 1].weight += states[*id].running_ns + states[*id].ready_ns;
    }
    if (kinds)
        array_sort(&lanes, heaviest_first);
    for (; lanes.count > MOST_LANES; lanes.count--) {
        id_list *threads = &lanes.items[lanes.count - 1].threads;
        array_each(id, threads)
            array_push(&lanes.items[MOST_LANES - 1].threads, *id);
        array_free(threads);
    }
    idmap_free(&places);
    array_free(&shown);
    free(kinds);
    free(states);
    return lanes;
}

static const char *label_of(struct profile *profile, id_list threads)
{
    if (threads.count == 1)
        return thread_label(profile, threads.items[0]);
    const char *name = cluster_name(profile, &(struct cluster){ .threads = threads });
    return profile_format(profile, "%s%s%s", plural((int64_t)threads.count, "thread").text,
                          name ? " like " : "", name ?: "");
}

static void spread(const struct steps *steps, double *series, uint64_t start_ns, uint64_t end_ns,
                   double value)
{
    end_ns = MAX(end_ns, start_ns + 1);
    uint64_t last = MIN((end_ns - 1) / steps->step_ns, steps->first + steps->count - 1);
    for (uint64_t step = MAX(start_ns / steps->step_ns, steps->first); step <= last; step++) {
        uint64_t part_ns = MIN(end_ns, (step + 1) * steps->step_ns) - MAX(start_ns, step * steps->step_ns);
        series[step - steps->first] += value * (double)part_ns / (double)(end_ns - start_ns);
    }
}

/* SAMPLED is the CPU time of the samples, or else the wall time that was not blocked. The two others are
 * known by slice. */
static void fill_series(const struct profile *profile, const struct steps *steps, struct lane **lane_of)
{
    bool by_wall = !(profile->modes & MODES_CPU);
    array_each(states, &profile->states) {
        const struct slice *slice = &profile->slices.items[states->slice];
        struct lane *lane = lane_of[states->thread];
        if (!lane)
            continue;
        spread(steps, lane->series[READY], slice->start_ns, slice->end_ns, (double)states->ready_ns);
        spread(steps, lane->series[RUNNING], slice->start_ns, slice->end_ns, (double)states->running_ns);
    }
    piece_list pieces = { 0 };
    array_each(run, &profile->runs) {
        int sign = by_wall ? (run->column == COLUMN_WALL) - (run->column == COLUMN_BLOCKED)
                           : run->column == COLUMN_TIME;
        if (!sign || !lane_of[run->thread])
            continue;
        run_pieces(profile, run, &pieces);
        array_each(piece, &pieces) {
            uint64_t start_ns = piece->start_ns;
            if (start_ns == piece->end_ns) /* A sample stands for the time before it. */
                start_ns -= MIN((uint64_t)piece->value, start_ns);
            spread(steps, lane_of[run->thread]->series[SAMPLED], start_ns, piece->end_ns,
                   sign * (double)piece->value);
        }
    }
    array_free(&pieces);
}

/* The samples say when a thread was busy, and the counts how much of that it waited for a CPU. */
static void write_lane(struct json *json, const struct lane *lane, const struct steps *steps, uint32_t modes)
{
    double whole = (double)steps->step_ns * (double)lane->threads.count / 100;
    double *alive = lane->series[ALIVE], *running = lane->series[RUNNING], *ready = lane->series[READY];
    for (size_t i = 0; i < steps->count; i++) {
        double counted = running[i] + ready[i], sampled = fmax(lane->series[SAMPLED][i], 0);
        double share = counted > 0 ? running[i] / counted : 1;
        if (modes & MODES_CPU)
            running[i] = sampled;
        else if (modes & MODE_WALL)
            running[i] = sampled * share;
        if (modes & MODE_WALL && !(modes & MODES_CPU))
            ready[i] = sampled - running[i];
        running[i] = fmin(running[i], alive[i]);
        ready[i] = fmin(ready[i], alive[i] - running[i]);
    }
    json_column(json, "running", i, steps->count, json_integer(json, NULL, lround(running[i] / whole)));
    json_column(json, "ready", i, steps->count, json_integer(json, NULL, lround(ready[i] / whole)));
    json_column(json, "blocked", i, steps->count,
                json_integer(json, NULL, lround((alive[i] - running[i] - ready[i]) / whole)));
}

void lanes_write(lane_list *lanes, struct profile *profile, const struct steps *steps, struct json *json)
{
    struct lane **lane_of = xcalloc(profile->threads.count, sizeof(struct lane *));
    array_each(lane, lanes) {
        for (int i = 0; i < SERIES_COUNT; i++)
            lane->series[i] = xcalloc(steps->count, sizeof(double));
        array_each(id, &lane->threads) {
            uint64_t start_ns = profile->threads.items[*id].start_ns,
                     end_ns = MAX(thread_end_ns(profile, *id), start_ns);
            spread(steps, lane->series[ALIVE], start_ns, end_ns, (double)(end_ns - start_ns));
            lane_of[*id] = lane;
        }
    }
    fill_series(profile, steps, lane_of);
    json_array(json, "lanes");
    array_each(lane, lanes) {
        json_object(json, NULL);
        json_string(json, "label", label_of(profile, lane->threads));
        json_column(json, "threads", i, lane->threads.count,
                    json_integer(json, NULL, lane->threads.items[i]));
        write_lane(json, lane, steps, profile->modes);
        json_object_end(json);
        for (int i = 0; i < SERIES_COUNT; i++)
            free(lane->series[i]);
    }
    json_array_end(json);
    free(lane_of);
}

void lanes_free(lane_list *lanes)
{
    array_each(lane, lanes)
        array_free(&lane->threads);
    array_free(lanes);
}
