/* views.h: the views of `ringprof report`. */
#pragma once

#include "report/query/comparison.h"
#include "report/query/rows.h"

#include <stdio.h>

/* Shows one metric, whose total is not 0. It is called for each recorded mode, unless a metric was chosen. */
typedef void metric_view(const struct stacks *stacks, FILE *out);

/* Shows the whole profile, once. */
typedef bool profile_view(struct profile *profile, const struct query *query, FILE *out, struct error *err);

struct view {
    const char *name, *summary;
    metric_view *show_metric; /* Either this, */
    enum granularity granularity;
    profile_view *show_profile; /* or this. */
    bool has_timers;            /* It takes --category. The first such view is the default then. */
};

extern const struct view views[]; /* The first is the default. Ends with a NULL name. */

metric_view listing_show, top_show, lines_show, tree_show, callers_show, threads_show, processes_show,
    timeline_show;
profile_view summary_show, waits_show, blocked_show, locks_show, leaks_show, categories_show, timing_show,
    timing_list_show, stats_show, monitors_show;

/* Notes a deadlock, and the stall that stands out most. Returns whether there is either. */
bool waits_note_stall(struct profile *profile, const struct query *query);

void diff_text_write(const struct comparison *comparison, FILE *out);
