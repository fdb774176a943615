/* results.h: what `ringprof collect` prints when the program has ended. */
#pragma once

#include <stdbool.h>

/* Writes the monitors' results on stdout, byte for byte. `with_faults`: also says on stderr why any is
 * missing. Returns false if the profile could not be read, or the results not written. */
bool results_print(const char *path, bool with_faults);
