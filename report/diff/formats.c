#include "report/diff/formats.h"

const struct diff_format diff_formats[] = {
    { .name = "text", .summary = "the functions that changed most", .write = diff_text_write },
    { 0 },
};
