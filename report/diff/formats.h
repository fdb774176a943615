/* formats.h: the formats of `ringprof diff`. */
#pragma once

#include "report/model/comparison.h"

#include <stdio.h>

typedef bool diff_writer(const struct comparison *comparison, FILE *out, struct error *err);

struct diff_format {
    const char *name, *summary;
    diff_writer *write;
    bool with_tree; /* It needs comparison.nodes. */
};

extern const struct diff_format diff_formats[]; /* The first is the default. Ends with a NULL name. */

diff_writer diff_text_write, diff_html_write;
