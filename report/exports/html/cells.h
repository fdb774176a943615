/* cells.h: a metric's costs by thread, timer, step and node: all that the page has to add up. They are chosen
 * and put at their times by the code that reports use. */
#pragma once

#include "report/exports/html/outline.h"
#include "report/exports/html/steps.h"

/* What a table tells apart, beside the nodes. */
enum detail { BY_NODE, BY_THREAD, BY_STEP };

/* A peak has these in place of steps. */
enum { AT_OWN_PEAK, AT_TREE_PEAK };

struct cell_group {
    uint32_t thread, timer;
    int64_t step;              /* Counted from the first. -1, and their count, have all that is outside. */
    uint64_t start_ns, end_ns; /* What a chart spreads it over. */
};

struct table_cost {
    uint64_t key; /* The group's number, above the node. */
    int64_t value;
};

struct cost_table {
    ARRAY(struct cell_group) groups; /* Thread by thread. */
    ARRAY(struct table_cost) cells;  /* By key. */
};

/* Merges the lightest cells of the threads that have most, until about `most` are left. Returns whether none
 * had to go. */
bool cells_make(struct cost_table *table, struct outline *outline, const struct steps *steps,
                enum detail detail, size_t most);

/* The type Table in report/page/types.d.ts. `places` is as outline_write() leaves it. */
void cells_write(struct cost_table *table, const struct steps *steps, const uint32_t *places,
                 struct json *json);
void cells_free(struct cost_table *table);
