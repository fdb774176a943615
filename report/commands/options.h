/* options.h: the command line of the commands that read profiles. One table serves parsing and --help. */
#pragma once

#include "report/exports/formats.h"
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

struct diff_format {
    const char *name, *summary;
    void (*write)(const struct comparison *comparison, FILE *out);
};

extern const struct diff_format diff_formats[]; /* The first is the default. Ends with a NULL name. */

struct options {
    struct query query;
    const struct view *view;
    const struct format *format; /* NULL: not chosen. */
    const struct diff_format *diff_format;
    const char *output; /* NULL: stdout. */
    bool has_threshold; /* --fail-above was given, */
    double fail_above;  /* with this percentage. */
    uint64_t interval_ns;
    size_t screens; /* 0: not chosen. */
    bool assembly, help;
    word_list pids, arguments;
};

/* `argv[0]` is the command's name. The options point into `argv`, and are never freed. */
bool options_parse(struct options *options, unsigned command, int argc, char **argv, struct error *err);
void options_print_help(unsigned command, FILE *out);
