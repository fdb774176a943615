/* measure.h: one metric of a page, for every choice that its reader can make. */
#pragma once

#include "report/exports/html/catalog.h"
#include "report/exports/html/lanes.h"

/* What the parts of one attempt at a page share. */
struct draft {
    struct json json;
    struct catalog catalog;
    struct steps steps;
    lane_list lanes;
    size_t most;            /* Cells, in one table. */
    size_t largest, weight; /* The nodes or cells of the largest part so far, and of all. */
    bool has_merged_cells;
};

struct measure {
    struct stacks stacks; /* Each that has a cost under any choice. */
    struct sum *sums;     /* By function, with no choice made. */
    word_list notes;
    size_t passing_notes; /* So many of the first hold only until a choice is made. */
    bool is_estimated, is_fixed;
};

/* Returns false if the metric was not recorded. A fixed one offers no choice, and has no lines. */
bool measure_make(struct measure *measure, struct profile *profile, const struct query *query,
                  const struct metric *metric, bool is_fixed);
void measure_free(struct measure *measure);

/* The type Metric in report/page/types.d.ts. */
void measure_write(const struct measure *measure, struct draft *draft);
