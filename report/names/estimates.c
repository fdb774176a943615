/* estimates.c: makes costs of the waits for locks that were only seen from outside. */
#include "report/model/pieces.h"
#include "report/names/names.h"

enum { MOST_JOINED_NODES = 1 << 22 };

struct estimator {
    struct profile *profile;
    uint32_t released_by, unseen; /* Locations. */
    struct idmap joined;
    size_t node_limit;
};

/* The waiter's stack, then the marker, then the releaser's. */
static uint32_t join(struct estimator *estimator, uint32_t waiter, uint32_t releaser)
{
    struct tree *nodes = &estimator->profile->nodes;
    releaser = nodes->nodes.count < estimator->node_limit ? releaser : 0;
    uint32_t *joined = idmap_at(&estimator->joined, waiter, releaser);
    if (*joined)
        return *joined;
    id_list path = { 0 };
    for (; releaser; releaser = nodes->nodes.items[releaser].parent)
        array_push(&path, nodes->nodes.items[releaser].key);
    if (!path.count)
        array_push(&path, estimator->unseen);
    *joined = tree_append(nodes, waiter, estimator->released_by);
    while (path.count)
        *joined = tree_append(nodes, *joined, path.items[--path.count]);
    array_free(&path);
    return *joined;
}

static void add_cost(struct profile *profile, const struct one_wait *wait, enum column column,
                     struct cost cost, struct piece when)
{
    array_push(&profile->runs, (struct cost_run){ .thread = wait->thread,
                                                  .timer = wait->timer,
                                                  .slice = wait->slice,
                                                  .first = profile->costs.count,
                                                  .count = 1,
                                                  .first_moment = profile->moments.count,
                                                  .moment_count = 1,
                                                  .column = column,
                                                  .is_estimate = true });
    array_push(&profile->costs, cost);
    array_push(&profile->moments, (struct cost_moment){ when.start_ns, when.end_ns - when.start_ns, 0 });
}

/* What came before the first file belongs to another. */
static void add_costs(struct estimator *estimator, const struct one_wait *wait, struct piece piece,
                      int64_t count)
{
    struct profile *profile = estimator->profile;
    int64_t ns = piece_between(&piece, profile->begin_ns, UINT64_MAX);
    if (!ns)
        return;
    count = piece.start_ns < profile->begin_ns ? count - 1 : count;
    piece.start_ns = MIN(MAX(piece.start_ns, profile->begin_ns), piece.end_ns);
    add_cost(profile, wait, COLUMN_LOCK_WAIT, (struct cost){ wait->node, ns }, piece);
    add_cost(profile, wait, COLUMN_LOCK_COUNT, (struct cost){ wait->node, count }, piece);
    add_cost(profile, wait, COLUMN_LOCK_RELEASE,
             (struct cost){ join(estimator, wait->node, wait->ender_node), ns }, piece);
}

void estimate_locks(struct profile *profile)
{
    if (!(profile->modes & MODE_LOCKS) || !profile->waits.count)
        return;
    struct estimator estimator = { profile, profile_add_location(profile, 0, MARKER_RELEASED_BY),
                                   profile_add_location(profile, 0, MARKER_UNSEEN_RELEASE),
                                   .node_limit = profile->nodes.nodes.count + MOST_JOINED_NODES };
    array_each(wait, &profile->waits) {
        if (!wait->is_lock || wait->is_twin || wait->flags & WAIT_TIMED || !wait->node)
            continue;
        add_costs(&estimator, wait, wait_piece(wait), 1);
        add_costs(&estimator, wait, wait_others_piece(profile, wait), (int64_t)wait->others);
    }
    idmap_free(&estimator.joined);
    profile_sort_runs(profile);
}
