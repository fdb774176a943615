/* results.h: what `record` and `collect` print when the program has ended. */
#pragma once

#include <stdbool.h>

/* Settles the variables that `collect` treats in its own way. Call it before the collector starts. */
void results_prepare(void);

/* Writes the monitors' results on stdout, byte for byte. `with_faults`: also says on stderr why any is
 * missing. Returns false if the profile could not be read, or the results not written. */
bool results_print(const char *path, bool with_faults);

/* One screen on stderr, with the notes. */
void results_print_summary(const char *path);
