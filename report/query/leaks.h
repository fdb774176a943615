/* leaks.h: which live blocks are not the program's leaks. */
#pragma once

#include "report/query/selection.h"

struct blocks {
    int64_t bytes, count;
};

static inline void add_blocks(struct blocks *to, int64_t bytes, int64_t count)
{
    to->bytes += bytes;
    to->count += count;
}

/* What blocks that are left are called. The stacks of the last two kinds are not listed. */
enum left_kind { LEFT_LOST, LEFT_NOT_FREED, LEFT_LIVE, LEFT_SUPPRESSED, LEFT_SET_APART };

extern const char *const left_kind_names[];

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

static inline bool leaks_can_list_lost(const struct query *query)
{
    return !query->from_ns && !query->to_ns && query->space == SPACE_HEAP;
}

/* Whether the process's lost blocks are listed, in place of all that it left. */
static inline bool leaks_lists_lost(const struct profile *profile, const struct query *query,
                                    uint32_t process)
{
    return leaks_can_list_lost(query) && profile->processes.items[process].is_scanned;
}

/* Why the process's last blocks cannot be called "not freed", or NULL if they can. */
const char *leaks_why_still_live(struct profile *profile, const struct query *query, uint32_t process);

/* The kind of the live blocks of one of profile.nodes. `suppressed` is from suppressions_apply(). */
enum left_kind leaks_set_aside(const struct profile *profile, const struct query *query,
                               const bool *suppressed, uint32_t node, enum left_kind otherwise);
