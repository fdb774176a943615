/* steps.h: cuts the run into the equal steps in which the page selects time. */
#pragma once

#include "report/query/stacks.h"

struct steps {
    uint64_t step_ns; /* Steps begin at its multiples. 0: the profile has no moments. */
    uint64_t first, count;
};

/* As fine as keeps the page small. */
struct steps steps_choose(const struct stacks *stacks);

struct stepped {
    uint64_t start_ns, end_ns; /* A step, or the true bounds of a cost that is longer than one. */
    uint32_t thread, timer, node;
    int64_t value;
};

typedef ARRAY(struct stepped) stepped_list;

/* The costs of stacks that have moments, sorted by all but their values. The caller frees the list. */
stepped_list steps_cut(const struct steps *steps, const struct stacks *stacks);
