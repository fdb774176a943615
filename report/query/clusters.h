/* clusters.h: sorts threads into clusters that spend their time in the same stacks. Names play no part,
 * because most threads have their process's, and one function may start threads that do quite different
 * things. */
#pragma once

#include "report/query/stacks.h"

struct cluster {
    id_list threads;
    int64_t wall_ns, running_ns;
    bool has_main;
};

typedef ARRAY(struct cluster) cluster_list;

/* For stacks of wall time. The largest cluster is first, then the one that ran most and the first thread's,
 * which idle pools must not push aside, and then the rest by size. Release with clusters_free(). */
cluster_list clusters_find(const struct stacks *stacks);
void clusters_free(cluster_list *clusters);

/* What the threads' names share, without a number at its end, or NULL if they only have their process's. */
const char *cluster_name(struct profile *profile, const struct cluster *cluster);

/* "worker-12" and "worker #3" are both "worker". */
size_t thread_stem_size(const char *name);
