/* lost.h: the part of the view `leaks` for processes that were scanned, and what it shares with the rest. */
#pragma once

#include "report/query/leaks.h"
#include "report/views/parts.h"

enum { USUAL_STACKS = 10 };

const char *blocks_text(struct profile *profile, struct blocks blocks);

/* The stacks are PER_LINE. */
void print_allocation(const struct stacks *stacks, uint32_t node, const struct terminal *terminal);

/* Returns false, and prints nothing, if none of the query's processes was scanned. */
bool lost_show(struct profile *profile, const struct query *query, const struct terminal *terminal);
