/* suppressions.h: the files of "leak:PATTERN" lines that LeakSanitizer and heaptrack read. */
#pragma once

#include "report/model/filter.h"

struct suppressions {
    ARRAY(char *) globs;
};

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err);
void suppressions_free(struct suppressions *suppressions);

/* For each of profile.nodes, whether a pattern matches a function, a source file or a module anywhere in its
 * stack. The caller frees the result. */
bool *suppressions_apply(const struct suppressions *suppressions, const struct profile *profile);
