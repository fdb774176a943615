/* comparison.h: two profiles' stacks matched by the names of their functions, so across rebuilds too. */
#pragma once

#include "report/query/stacks.h"

/* With hundreds of functions in a profile, two deviations would flag a dozen by chance. */
enum { COMPARISON_DEVIATIONS = 3 };

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };

struct change {
    const char *name; /* Clean. */
    int64_t self[SIDE_COUNT];
};

static inline int64_t change_growth(const struct change *change)
{
    return change->self[SIDE_NEW] - change->self[SIDE_BASE];
}

struct comparison {
    const struct stacks *sides[SIDE_COUNT];
    ARRAY(struct change) functions;    /* One for each name; entry 0 has the totals. */
    double sample_weights[SIDE_COUNT]; /* What one sample stands for. 0: the side is exact. */
    int64_t total_noise;               /* As comparison_noise(), for the totals. */
};

/* Both are of one metric, and must outlive the result. */
void comparison_build(struct comparison *comparison, const struct stacks *base, const struct stacks *changed);
void comparison_free(struct comparison *comparison);

/* How large a difference between these two values sampling alone may explain. */
int64_t comparison_noise(const struct comparison *comparison, const int64_t values[SIDE_COUNT]);
