/* parts.h: the pieces of text that several views have. */
#pragma once

#include "report/query/clusters.h"
#include "report/text/table.h"

/* "CPU time: 1.23 s (1234 ms)", with the total as the listing counts it, or `more` in its place. */
void print_heading(const struct stacks *stacks, const struct terminal *terminal, const char *more);

/* The heading, and then the table, which this frees. */
void print_table(const struct stacks *stacks, struct table *table, FILE *out);

/* The two columns that show an amount and its share of the total. */
#define SHARES(heading) NUMBERS(heading), NUMBERS(NULL)
void table_share(struct table *table, const struct stacks *stacks, int64_t value);

/* Stronger for a larger share. */
enum style share_style(int64_t value, int64_t total);

/* "src/parse.c:12" below the current folder, "parse.c:12" elsewhere, and without a file the module's name. */
const char *place_text(struct profile *profile, uint32_t function, const char *file, uint32_t line);

/* For stacks of PER_LINE: by function id, the frame with the most self, or 0. The caller frees the result.
 */
uint32_t *hottest_frames(const struct stacks *stacks);

/* The place of that frame, or else where the function is defined. */
const char *hottest_place(struct profile *profile, const uint32_t *hottest, uint32_t function);

/* Whether the node's callers say nothing: it is main(), a thread's function or outermost. With --raw, only
 * the last. */
bool is_entry_point(const struct stacks *stacks, uint32_t node);

enum { LEAST_PATH_SHARE = 10 }; /* A hottest path has at least one part in this many. */

/* These take stacks of PER_CALLER. A cluster's lines say what its threads are, and give its hottest path. */
void print_hot_path(const struct stacks *stacks, const struct terminal *terminal, const char *lead);
void print_cluster(const struct stacks *all, const struct cluster *cluster, const struct terminal *terminal);

enum { LEAST_SHARE = 100 }; /* Without -n, a row of a tree has at least 1/100 of the total. */

enum branches_kind { BRANCHES_CALLEES, BRANCHES_CALLERS };

/* `shown` is by node, and true for a node only if it is for the siblings before it. The other children of a
 * node become one row "[other]", unless they come to less than `least_other`. */
void branches_draw(const struct stacks *tree, const bool *shown, int64_t least_other, enum branches_kind kind,
                   FILE *out);

enum { BAR_MAX_WIDTH = 40 };

struct bar_text {
    char text[3 * BAR_MAX_WIDTH + 4];
};

/* A bar that is `width` columns long when `value` is `most`. */
struct bar_text bar(int64_t value, int64_t most, int width);
