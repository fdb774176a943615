/* leaks.h: which live blocks are not the program's leaks. */
#pragma once

#include "report/query/query.h"

struct suppressions {
    ARRAY(char *) globs;
};

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err);
void suppressions_free(struct suppressions *suppressions);

/* For each of profile.nodes, whether a pattern matches a function, a source file or a module anywhere in its
 * stack. The caller frees the result. */
bool *suppressions_apply(const struct suppressions *suppressions, const struct profile *profile);

/* Whether libc, the loader or libstdc++ keeps the blocks of this stack, in profile.nodes, for itself. Needs
 * only exported names, so a stripped libc will do. */
bool runtime_keeps(const struct profile *profile, uint32_t node);
