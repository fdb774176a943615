/* query.h: what the user asks of a profile. A zeroed query keeps everything. */
#pragma once

#include "report/model/metric.h"
#include "report/model/profile.h"

#include <regex.h>

struct pattern {
    const char *text; /* A name that equals it matches too, so "operator()" needs no backslashes. */
    regex_t *regex;   /* NULL: the text is a name, and matches wherever it stands. */
};

typedef ARRAY(struct pattern) pattern_list; /* From the command line, and never freed. */

struct category {
    char *name;
    pattern_list patterns;
};

typedef ARRAY(struct category) category_list;

struct query {
    const struct metric *metric; /* NULL: not chosen. */
    pattern_list focus, ignore, hide;
    word_list threads, processes, timers;
    uint64_t from_ns, to_ns; /* to_ns 0: to the end. */
    size_t rows;             /* 0: the view's own choice. */
    enum space space;
    bool own, raw, with_source;
    category_list categories;
    word_list debug_dirs, source_dirs, suppressions;
    bool ask_servers; /* debuginfod's, for debug information. */
};

/* Whether it may leave out any cost. */
bool query_narrows(const struct query *query);

/* The options that change its figures, as they could be typed, but for the metric. */
const char *query_text(const struct query *query, struct profile *profile);

/* The metric that was chosen, or else the default of the first recorded mode. */
const struct metric *query_metric(const struct query *query, const struct profile *profile);

/* The metric that was chosen, or else the default of each recorded mode in turn. NULL starts and ends it. */
const struct metric *query_next_metric(const struct query *query, const struct profile *profile,
                                       const struct metric *previous);

/* `text` is a POSIX extended regular expression or a name as reports show it, and must outlive the list. */
bool patterns_add(pattern_list *patterns, const char *text, struct error *err);
bool patterns_match(const pattern_list *patterns, const char *name);

/* Each part of a name that stands for itself in a pattern, and NULL after the last. Longer ones come first.
 */
const char *patterns_plain_text(size_t index);

/* `text` is NAME=REGEX, and must outlive the list. A name that is there already gains a pattern. */
bool categories_add(category_list *categories, const char *text, struct error *err);
