/* names.h: what functions are called in a report. */
#pragma once

#include "report/model/stacks.h"

/* Names each location that the files left unnamed or that can now be named better, and then sets every
 * function's `name` and `origins`. Afterwards every location has at least one frame. Heeds the filter's
 * `raw`, `debug_dirs` and `ask_servers`. */
void names_prepare(struct profile *profile, const struct filter *filter);

/* Notes which modules lack names, if they matter to these stacks. */
void names_note_missing(const struct stacks *stacks);
