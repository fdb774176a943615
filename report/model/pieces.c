#include "report/model/pieces.h"

#define BIT(name) (1U << COLUMN_##name)

/* The columns whose moments a column goes by. */
static const uint32_t lenders[COLUMN_COUNT] = {
    [COLUMN_TIME] = BIT(TIME),
    [COLUMN_SAMPLES] = BIT(TIME),
    [COLUMN_WALL] = BIT(WALL) | BIT(TIME) | BIT(BLOCKED),
    [COLUMN_BLOCKED] = BIT(BLOCKED),
    [COLUMN_LOCK_WAIT] = BIT(LOCK_WAIT),
    [COLUMN_LOCK_COUNT] = BIT(LOCK_WAIT),
    [COLUMN_LOCK_RELEASE] = BIT(LOCK_RELEASE),
};

/* Some of a stack's cost, which moments share by their weights. */
struct pot {
    int64_t value, given;
    double weight, passed;
};

/* A long moment says how much it has. The short ones, which were thinned, share the rest. If none of
 * those was kept, the rest lies elsewhere. */
struct part {
    uint32_t cost;
    struct pot long_ones, short_ones;
    struct piece elsewhere; /* The longer of the stretches before and after the long ones. */
};

bool column_has_moments(enum column column)
{
    return lenders[column];
}

static bool lends(const struct cost_run *other, const struct cost_run *run)
{
    if (run->is_estimate || other->is_estimate)
        return other == run;
    return other->thread == run->thread && other->slice == run->slice && other->timer == run->timer &&
           lenders[run->column] >> other->column & 1;
}

/* Gives each piece the index of its part as its cost, and as its value what it has, or 0 if it is short. */
static void gather(const struct profile *profile, const struct cost_run *run, const struct idmap *places,
                   piece_list *pieces)
{
    /* The runs of one thread, slice and timer were written together. */
    size_t index = run - profile->runs.items;
    uint64_t least_ns = MAX(profile->slices.items[run->slice].resolution_ns, 1);
    for (size_t near = index - MIN(index, COLUMN_COUNT);
         near < MIN(index + COLUMN_COUNT, profile->runs.count); near++) {
        const struct cost_run *other = &profile->runs.items[near];
        for (uint32_t i = 0, count = lends(other, run) ? other->moment_count : 0; i < count; i++) {
            const struct cost_moment *moment = &profile->moments.items[other->first_moment + i];
            uint32_t place = idmap_get(places, 0, profile->costs.items[other->first + moment->cost].node);
            if (place)
                array_push(pieces,
                           (struct piece){ moment->start_ns, moment->start_ns + moment->length_ns,
                                           moment->length_ns < least_ns       ? 0
                                           : run->column == COLUMN_LOCK_COUNT ? 1
                                                                              : (int64_t)moment->length_ns,
                                           place - 1 });
        }
    }
}

/* The part of the slice in which the thread lived. */
static struct piece spread(const struct profile *profile, const struct cost_run *run, uint32_t cost,
                           int64_t value)
{
    const struct slice *slice = &profile->slices.items[run->slice];
    const struct thread *thread = &profile->threads.items[run->thread];
    struct piece piece = { slice->start_ns, MAX(slice->end_ns, slice->start_ns), value, cost };
    if (run_has_moments(profile, run) && thread->tid) {
        piece.end_ns = MIN(piece.end_ns, thread_end_ns(profile, run->thread) ?: UINT64_MAX);
        piece.start_ns = MIN(MAX(piece.start_ns, thread->start_ns), piece.end_ns - (piece.end_ns > 0));
    }
    return piece;
}

/* With no moments, the extent is the whole turned round, and so is the result the whole. */
static struct piece beside(struct piece extent, struct piece whole)
{
    if (extent.start_ns - whole.start_ns >= whole.end_ns - extent.end_ns)
        return (struct piece){ whole.start_ns, extent.start_ns, 0, extent.cost };
    return (struct piece){ extent.end_ns, whole.end_ns, 0, extent.cost };
}

static struct pot *pot_of(struct part *parts, const struct piece *piece)
{
    return piece->value ? &parts[piece->cost].long_ones : &parts[piece->cost].short_ones;
}

static int64_t take_from(struct pot *pot, double weight)
{
    pot->passed += weight;
    int64_t given = pot->given, due = pot->passed >= pot->weight
                                          ? pot->value
                                          : (int64_t)((double)pot->value * (pot->passed / pot->weight));
    pot->given = MAX(MIN(due, pot->value), given);
    return pot->given - given;
}

void run_pieces(const struct profile *profile, const struct cost_run *run, piece_list *pieces)
{
    const struct cost *costs = profile->costs.items;
    pieces->count = 0;
    if (!run_has_moments(profile, run)) {
        for (uint32_t cost = run->first; cost < run->first + run->count; cost++)
            array_push(pieces, spread(profile, run, cost, costs[cost].value));
        return;
    }
    double step_ns = (double)profile->slices.items[run->slice].resolution_ns / MOMENT_STEPS;
    struct part *parts = xcalloc(run->count, sizeof *parts);
    struct idmap places = { 0 };
    for (uint32_t cost = run->first; cost < run->first + run->count; cost++) {
        uint32_t *place = idmap_at(&places, 0, costs[cost].node);
        if (!*place)
            parts[(*place = places.count) - 1].cost = cost;
        parts[*place - 1].short_ones.value += costs[cost].value;
    }
    gather(profile, run, &places, pieces);
    struct piece whole = spread(profile, run, 0, 0);
    for (struct part *part = parts; part < parts + places.count; part++)
        part->elsewhere = (struct piece){ whole.end_ns, whole.start_ns, 0, part->cost };
    array_each(piece, pieces) {
        struct piece *extent = &parts[piece->cost].elsewhere;
        pot_of(parts, piece)->weight += (double)MAX(piece->value, 1);
        extent->start_ns = MAX(MIN(extent->start_ns, piece->start_ns), whole.start_ns);
        extent->end_ns = MIN(MAX(extent->end_ns, piece->end_ns), whole.end_ns);
    }
    for (struct part *part = parts; part < parts + places.count; part++) {
        int64_t value = part->short_ones.value;
        part->elsewhere = beside(part->elsewhere, whole);
        double room_ns = (double)(part->elsewhere.end_ns - part->elsewhere.start_ns);
        double rest = (double)value - part->long_ones.weight;
        bool has_rest = rest > 0 && (part->short_ones.weight > 0 || (rest <= room_ns && rest > step_ns));
        part->long_ones.value = has_rest ? (int64_t)part->long_ones.weight : value;
        part->short_ones.value -= part->long_ones.value;
    }
    array_each(piece, pieces) {
        piece->value = take_from(pot_of(parts, piece), (double)MAX(piece->value, 1));
        piece->cost = parts[piece->cost].cost;
    }
    for (struct part *part = parts; part < parts + places.count; part++)
        if ((part->elsewhere.value = part->long_ones.value - part->long_ones.given + part->short_ones.value -
                                     part->short_ones.given))
            array_push(pieces, part->elsewhere);
    free(parts);
    idmap_free(&places);
}

static int64_t before(const struct piece *piece, uint64_t time_ns)
{
    if (time_ns <= piece->start_ns || time_ns >= piece->end_ns)
        return time_ns > piece->start_ns ? piece->value : 0;
    return (int64_t)((__int128)piece->value * (time_ns - piece->start_ns) /
                     (piece->end_ns - piece->start_ns));
}

int64_t piece_between(const struct piece *piece, uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? before(piece, to_ns) - before(piece, from_ns) : 0;
}
