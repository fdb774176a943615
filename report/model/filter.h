/* filter.h: which part of a profile the user asked for. A zeroed filter keeps everything. */
#pragma once

#include "report/model/profile.h"

#include <regex.h>

typedef ARRAY(const char *) word_list;

struct pattern {
    const char *text; /* A name that equals it matches too, so "operator()" needs no backslashes. */
    regex_t *regex;   /* NULL: the text is a name, and matches wherever it stands. */
};

typedef ARRAY(struct pattern) pattern_list;

struct filter {
    pattern_list focus, ignore, hide;
    word_list threads, processes, timers;
    uint64_t from_ns, to_ns; /* to_ns 0: to the end. */
    size_t rows;             /* 0: the view's own choice. */
    enum space space;
    bool own, raw;
    word_list debug_dirs;
    bool ask_servers; /* debuginfod's, for debug information. */
};

void filter_free(struct filter *filter);

/* Whether it may leave out any cost. */
bool filter_narrows(const struct filter *filter);

/* `text` is a POSIX extended regular expression or a name as reports show it, and must outlive the list. */
bool patterns_add(pattern_list *patterns, const char *text, struct error *err);
bool patterns_match(const pattern_list *patterns, const char *name);
void patterns_free(pattern_list *patterns);

/* What --process, --thread, --timer, --from and --to keep, by id. */
struct selection {
    bool *processes, *threads, *timers, *slices;
    uint64_t begin_ns, end_ns; /* What the chosen slices cover. */
};

/* Fails when a name matches nothing. Either way, release with selection_free(). */
bool selection_make(struct selection *selection, struct profile *profile, const struct filter *filter,
                    struct error *err);
void selection_free(struct selection *selection);

/* Leaves out a process and its threads wherever `keep` is false. */
void selection_keep_processes(struct selection *selection, const struct profile *profile, const bool *keep);

static inline bool selection_has_timer_total(const struct selection *selection,
                                             const struct timer_total *total)
{
    return total->timer && selection->threads[total->thread] && selection->timers[total->timer] &&
           selection->slices[total->slice];
}
