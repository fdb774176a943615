/* branches.h: draws a tree of functions, for the views `tree` and `callers`. */
#pragma once

#include "report/query/stacks.h"

#include <stdio.h>

enum { LEAST_SHARE = 100 }; /* Without -n, a row has at least 1/100 of the total. */

enum branches_kind { BRANCHES_CALLEES, BRANCHES_CALLERS };

/* `shown` is by node, and true for a node only if it is for the siblings before it. The other children of a
 * node become one row "[other]", unless they come to less than `least_other`. */
void branches_draw(const struct stacks *tree, const bool *shown, int64_t least_other, enum branches_kind kind,
                   FILE *out);
