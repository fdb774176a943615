/* options.h: the command line of the commands that read profiles. One table serves parsing and --help. */
#pragma once

#include "report/diff/formats.h"
#include "report/exports/formats.h"
#include "report/model/timings.h"
#include "report/views/views.h"

/* Which commands an option belongs to. */
enum {
    FOR_REPORT = 1 << 0,
    FOR_EXPORT = 1 << 1,
    FOR_ANNOTATE = 1 << 2,
    FOR_DIFF = 1 << 3,
    FOR_CONTROL = 1 << 4,
    FOR_TOP = 1 << 5
};

struct options {
    struct filter filter;
    const struct metric *metric; /* NULL: not chosen. */
    const struct view *view;
    const struct format *format; /* NULL: not chosen. */
    const struct diff_format *diff_format;
    const char *output; /* NULL: stdout. */
    category_list categories;
    word_list suppressions, source_dirs;
    bool gate;         /* --fail-above was given, */
    double fail_above; /* with this percentage. */
    uint64_t interval_ns;
    size_t screens; /* 0: not chosen. */
    bool help;
    word_list arguments;
};

/* `argv[0]` is the command's name. The options point into `argv`. Either way, release with options_free(). */
bool options_parse(struct options *options, unsigned command, int argc, char **argv, struct error *err);
void options_free(struct options *options);
void options_print_help(unsigned command, FILE *out);

/* The metric that was chosen, or else the default of the first recorded mode. */
const struct metric *options_metric(const struct options *options, const struct profile *profile);

/* The metric that was chosen, or else the default of each recorded mode in turn. NULL starts and ends it. */
const struct metric *options_next_metric(const struct options *options, const struct profile *profile,
                                         const struct metric *previous);
