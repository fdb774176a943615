/* leaks.h: which live blocks are not the program's leaks. */
#pragma once

#include "report/model/profile.h"

/* Reads the files, and says for each of profile.nodes whether a pattern matches a function, a source file or
 * a module anywhere in its stack. The caller frees the result, which is NULL on failure. */
bool *suppressions_apply(const word_list *paths, const struct profile *profile, struct error *err);

/* Whether libc, the loader or libstdc++ keeps the blocks of this stack, in profile.nodes, for itself. Needs
 * only exported names, so a stripped libc will do. */
bool runtime_keeps(const struct profile *profile, uint32_t node);
