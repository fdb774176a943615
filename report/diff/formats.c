#include "report/diff/formats.h"

const struct diff_format diff_formats[] = {
    { .name = "text", .summary = "the functions that changed most", .write = diff_text_write },
    { .name = "html",
      .summary = "one page with a differential flame graph",
      .write = diff_html_write,
      .with_tree = true },
    { 0 },
};
