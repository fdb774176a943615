#include "report/views/views.h"

/* clang-format off */
const struct view views[] = {
    { "listing", "each function's own cost, the largest last; for scripts", .show_metric = listing_show },
    { "summary", "one screen: the run, what is hottest, and what to try next", .show_profile = summary_show },
    { "top", "functions, with their own cost and with their callees'", top_show, .grain = GRAIN_LINE },
    { "tree", "the call tree, from the outside in", tree_show, .grain = GRAIN_CALLER },
    { "callers", "who calls the hottest functions, or those of --focus", callers_show, .grain = GRAIN_CALLER },
    { "lines", "the hottest source lines", lines_show, .grain = GRAIN_LINE },
    { "threads", "each thread's cost", .show_metric = threads_show },
    { "processes", "each process's cost and ending; the spread between ranks", .show_metric = processes_show },
    { "timeline", "cost and memory over time", .show_metric = timeline_show },
    { "leaks", "blocks that were never freed, by stack", .show_profile = leaks_show },
    { 0 },
};
/* clang-format on */
