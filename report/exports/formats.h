/* formats.h: the formats of `ringprof export`. */
#pragma once

#include "report/query/comparison.h"
#include "report/text/json.h"

#include <stdio.h>

/* The command has applied -n to the stacks, and it checks the stream for write errors afterwards. */
typedef bool format_writer(const struct stacks *stacks, FILE *out, struct error *err);

struct format {
    const char *name, *summary;
    format_writer *write;
    enum granularity granularity;
    bool binary;       /* Never written to a terminal. */
    bool shows_timers; /* So it also takes a profile that has nothing else. */
};

extern const struct format formats[]; /* Ends with a NULL name. */

format_writer folded_write, html_write, pprof_write, speedscope_write, firefox_write, callgrind_write,
    json_write;

void diff_html_write(const struct comparison *comparison, FILE *out);

/* As json_write(). `for_page` adds every other metric under the same query, and what only the page needs. */
void json_write_document(const struct stacks *stacks, bool for_page, FILE *out);

/* The members of the type Units in report/page/types.d.ts. */
void json_write_units(struct json *json);
