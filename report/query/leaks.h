/* leaks.h: which live blocks are not the program's leaks. */
#pragma once

#include "report/query/selection.h"

/* Reads the files, and says for each of profile.nodes whether a pattern matches a function, a source file or
 * a module anywhere in its stack. The caller frees the result, which is NULL on failure. */
bool *suppressions_apply(const word_list *paths, const struct profile *profile, struct error *err);

/* Whether libc, the loader or libstdc++ keeps the blocks of this stack, in profile.nodes, for itself. Needs
 * only exported names, so a stripped libc will do. */
bool runtime_keeps(const struct profile *profile, uint32_t node);

/* Takes the leaks that match, and what hangs from them, out of the metric `lost`. */
bool leaks_suppress(struct profile *profile, const word_list *paths, struct error *err);

/* Why a process that was to be scanned for leaks was not, to follow its name. */
const char *leaks_why_unscanned(struct profile *profile, uint32_t process);

/* A sentence on the first such process that has left blocks, or NULL. An exec takes its blocks with it. */
const char *leaks_find_unscanned(struct profile *profile, const struct selection *selection);
