#include "report/views/views.h"

/* clang-format off */
const struct view views[] = {
    { "listing", "each function's own cost, the largest last; for scripts", .show_metric = listing_show, .granularity = PER_CHARGED },
    { "summary", "one screen: the run, what is hottest, and what to try next", .show_profile = summary_show },
    { "top", "functions, with their own cost and with their callees'", top_show, .granularity = PER_LINE },
    { "tree", "the call tree, from the outside in", tree_show, .granularity = PER_CALLER },
    { "callers", "who calls the hottest functions, or those of --focus", callers_show, .granularity = PER_CALLER },
    { "lines", "the hottest source lines", lines_show, .granularity = PER_LINE },
    { "threads", "each thread's cost, and how much it ran or waited", .show_metric = threads_show },
    { "processes", "each process's cost and ending; the spread between ranks", .show_metric = processes_show },
    { "timeline", "cost and memory over time", .show_metric = timeline_show },
    { "waits", "the longest single waits: when, for what, and who ended them", .show_profile = waits_show },
    { "blocked", "blocked time by what was waited for: file, socket, lock", .show_profile = blocked_show },
    { "locks", "time waited for each lock", .show_profile = locks_show },
    { "leaks", "blocks that were not freed, by stack", .show_profile = leaks_show },
    { "categories", "each timer's own time, which adds up to 100%", .show_profile = categories_show, true },
    { "timing", "the tree of timers, with user and wall time", .show_profile = timing_show, true },
    { "timing-list", "timers by name, the longest first", .show_profile = timing_list_show, true },
    { "stats", "each timer's time and memory, as JSON", .show_profile = stats_show, true },
    { "monitors", "what the monitors wrote", .show_profile = monitors_show },
    { 0 },
};
/* clang-format on */
