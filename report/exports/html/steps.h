/* steps.h: cuts the run into the equal steps in which the page selects time. */
#pragma once

#include "report/query/stacks.h"

enum { FEWEST_STEPS = 25, MOST_STEPS = 1000 };

struct steps {
    uint64_t step_ns; /* Steps begin at its multiples. */
    uint64_t first, count;
};

/* At most about `most`, and fewer where there are many threads or samples. */
struct steps steps_choose(const struct stacks *stacks, size_t most);
