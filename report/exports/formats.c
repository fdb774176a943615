#include "report/exports/formats.h"

const struct format formats[] = {
    { .name = "folded",
      .summary = "one line per stack, for flamegraph.pl and its like",
      .write = folded_write },
    { .name = "html", .summary = "one page with flame graphs, a table and a timeline", .write = html_write },
    { .name = "pprof",
      .summary = "for pprof, Pyroscope and Parca",
      .write = pprof_write,
      .grain = GRAIN_LINE,
      .binary = true },
    { .name = "speedscope", .summary = "for speedscope", .write = speedscope_write },
    { .name = "firefox", .summary = "for the Firefox Profiler", .write = firefox_write, .grain = GRAIN_LINE },
    { .name = "callgrind",
      .summary = "for KCachegrind and callgrind_annotate",
      .write = callgrind_write,
      .grain = GRAIN_LINE },
    { .name = "json",
      .summary = "functions, stacks, threads and time slices, for scripts",
      .write = json_write },
    { 0 },
};
