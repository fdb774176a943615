/* alike.h: sorts threads into teams that spend their time in the same stacks. Names play no part, because
 * most threads have their process's, and one function may start threads that do quite different things. */
#pragma once

#include "report/model/stacks.h"

struct team {
    id_list threads;
    int64_t wall_ns, running_ns;
    bool has_main;
};

typedef ARRAY(struct team) team_list;

/* For stacks of wall time. The largest team is first, then the one that ran most and the first thread's,
 * which idle pools must not push aside, and then the rest by size. Release with teams_free(). */
team_list teams_find(const struct stacks *stacks);
void teams_free(team_list *teams);

/* What the threads' names share, without a number at its end, or NULL if they only have their process's. */
const char *team_name(struct profile *profile, const struct team *team);
