/* stacks.h: one metric of a profile after the filters, as a tree of named frames. Every view and export reads
 * this, which is why their totals agree. A stack ends at the frame that is charged for it. */
#pragma once

#include "report/query/peaks.h"

enum granularity {
    PER_FUNCTION, /* Calls from different lines of a function are one node. */
    PER_LINE,
    PER_CALLER,  /* As PER_FUNCTION, and a function that calls itself is one node, unless --raw is given.
                  */
    PER_CHARGED, /* A stack may be cut down to its first frame and the function that is charged. */
    PER_ADDRESS, /* See sites.h. */
    GRANULARITY_COUNT,
};

/* Nodes are in depth-first order, the heaviest child first. Node 0 is the root, and has no function. Values
 * are in the metric's unit; `self` is never negative, and only the root's `total` can be 0. */
struct stack_node {
    uint32_t parent;
    uint32_t end; /* Its descendants are the nodes after it and before `end`. */
    uint32_t function;
    uint32_t frame; /* 0 unless PER_LINE or PER_ADDRESS. */
    int64_t self, total;
};

#define stacks_each_child(child, stacks, node)                                   \
    for (uint32_t child = (node) + 1; (child) < (stacks)->nodes.items[node].end; \
         (child) = (stacks)->nodes.items[child].end)

struct stacks {
    struct profile *profile;
    const struct query *query;
    const struct metric *metric;
    enum granularity granularity;
    ARRAY(struct stack_node) nodes;
    int64_t total;
    int64_t shrunk; /* The metric `live`: what was left out for stacks that lost bytes in the range. */
    bool estimated; /* From sampled allocations, or from looks at locks. */
    struct high_point peak;     /* For a metric that is one. */
    struct selection selection; /* Likewise: only the processes that are part of it. */
    uint32_t *node_of;          /* For each of profile.nodes: the node that it is charged to, or 0. */
};

/* The profile and the query must outlive the result. Adds to the profile's notes. Fails if the metric was
 * not recorded or the query names something that is not there. Either way, release with stacks_free(). */
bool stacks_build(struct stacks *stacks, struct profile *profile, const struct query *query,
                  const struct metric *metric, enum granularity granularity, struct error *err);
void stacks_free(struct stacks *stacks);

/* The two steps of stacks_build(), without its notes. The caller may narrow `selection` between them, and may
 * fill the same stacks again. */
bool stacks_select(struct stacks *stacks, struct profile *profile, const struct query *query,
                   const struct metric *metric, struct error *err);
void stacks_fill(struct stacks *stacks, enum granularity granularity);

/* The metric's value for each of profile.nodes, as stacks_fill() takes it. The caller frees the result. */
int64_t *stacks_sum_metric(struct stacks *stacks);

/* Fills them from a value for each of profile.nodes, in place of the metric's. Frees `values`. */
void stacks_fill_with(struct stacks *stacks, enum granularity granularity, int64_t *values);

/* The last step of a build. Fills stacks.nodes from a tree whose keys are functions or frames, as the
 * granularity says, leaving out the nodes with no cost. Turns node_of, unless it is NULL, from the tree's ids
 * into the new ones. Frees the tree and `selves`. */
void stacks_order_nodes(struct stacks *stacks, struct tree *tree, int64_t *selves);

/* Keeps the `count` stacks with the most self, and charges the rest to a stack "[other]". 0 keeps all. */
void stacks_keep_largest(struct stacks *stacks, size_t count);

static inline const char *stacks_name(const struct stacks *stacks, uint32_t node)
{
    return function_name(stacks->profile, stacks->nodes.items[node].function);
}

/* `resident` and `lost` have all their costs in one. */
static inline enum space stacks_space(const struct stacks *stacks)
{
    enum column column = stacks->metric->column;
    bool has_spaces =
        stacks->metric->charge == CHARGE_ALLOCATION && column != COLUMN_RESIDENT && column != COLUMN_LOST;
    return has_spaces ? stacks->query->space : SPACE_HEAP;
}

/* Whether the run is of that column, and in the selection. */
bool stacks_has_run(const struct stacks *stacks, const struct cost_run *run, enum column column);

/* A part of one node's self. Shares come thread by thread, and in the order recorded within a thread. Those
 * of `live` are changes, and may be negative. The process is the thread's. */
struct share {
    uint32_t node, thread, timer, slice;
    int64_t value;
    size_t run, next, end; /* The iterator's own. */
};

/* for (struct share share = { 0 }; stacks_next_share(stacks, stacks->metric->column, &share);)
 * Another column of the same mode gives its values for the same stacks, such as COLUMN_SAMPLES. */
bool stacks_next_share(const struct stacks *stacks, enum column column, struct share *share);

/* The same shares cut into pieces, each with its time, and so in no order within a slice. Go on to the end.
 */
struct timed_share {
    struct share share;
    uint64_t start_ns, end_ns;
    piece_list pieces; /* The iterator's own. */
};

bool stacks_next_timed(const struct stacks *stacks, enum column column, struct timed_share *timed);

/* Whether its costs are known more closely than by slice. */
static inline bool stacks_have_moments(const struct stacks *stacks)
{
    return stacks->profile->has_moments && column_has_moments(stacks->metric->column);
}

/* The coarsest in the range, or 0. */
uint64_t stacks_resolution_ns(const struct stacks *stacks);

/* Each node's self in the listing's unit: whole milliseconds, bytes or calls. The rounding is carried from
 * stack to stack, so the counts add up to unit_count() of the total, and each function's to within 1 of its
 * own. The caller frees the result. */
int64_t *stacks_counts(const struct stacks *stacks);

struct sum {
    int64_t self, total; /* A stack that passes through twice counts once in `total`. */
};

/* By function id. The caller frees the result. */
struct sum *stacks_sum_functions(const struct stacks *stacks);

/* The same by frame id, for PER_LINE. A line is one frame, whether or not its function was inlined. */
struct sum *stacks_sum_lines(const struct stacks *stacks);

/* All of a column's shares. */
int64_t stacks_sum_column(const struct stacks *stacks, enum column column);

/* The part of the total that was worked out from waits. */
int64_t stacks_sum_estimates(const struct stacks *stacks);

/* A column for each of profile.nodes, in the selection but before the patterns. The caller frees the result.
 */
int64_t *stacks_sum_recorded(const struct stacks *stacks, enum column column);

/* The total of the stacks that start with a marker, such as MARKER_TRUNCATED. */
int64_t stacks_marked(const struct stacks *stacks, unsigned marker);
