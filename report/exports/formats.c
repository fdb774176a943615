#include "report/exports/formats.h"

const struct format formats[] = {
    { .name = "folded",
      .summary = "one line per stack, for flamegraph.pl and its like",
      .write = folded_write },
    { 0 },
};
