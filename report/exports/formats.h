/* formats.h: the formats of `ringprof export`, and what they share. */
#pragma once

#include "report/query/comparison.h"
#include "report/text/json.h"

#include <stdio.h>

/* The command has applied -n to the stacks, and it checks the stream for write errors afterwards. */
typedef void format_writer(const struct stacks *stacks, FILE *out);

struct format {
    const char *name, *summary;
    format_writer *write;
    enum granularity granularity;
    bool binary;       /* Never written to a terminal. */
    bool shows_timers; /* So it also takes a profile that has nothing else. */
    bool shows_source;
};

extern const struct format formats[]; /* Ends with a NULL name. */

format_writer folded_write, html_write, pprof_write, speedscope_write, firefox_write, callgrind_write,
    json_write;

void diff_html_write(const struct comparison *comparison, FILE *out);

/* The program that was recorded. */
static inline const char *export_title(const struct profile *profile)
{
    const char *name = profile->processes.items[profile_program(profile)].name;
    return *name ? name : profile->recordings.items[1].path;
}

/* Other tools give a file to a function and not to a line, so a line of any other file is unknown: 0. */
static inline uint32_t frame_own_line(const struct profile *profile, const struct frame *frame)
{
    return frame->file == profile->functions.items[frame->function].file ? frame->line : 0;
}

/* For the colours of its functions. */
static inline bool module_is_library(const struct module *module)
{
    return strstr(module->name, ".so");
}
