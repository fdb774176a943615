/* summary.h: the one screen that `record` prints when the program has ended. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

/* Reads the profile, waiting for its collector as `report` does. The notes go to `out` as well. */
bool summary_print(const char *path, FILE *out, struct error *err);
