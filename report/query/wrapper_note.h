/* wrapper_note.h: names the allocator's wrappers whose callers are charged in their place. */
#pragma once

#include "report/query/stacks.h"

void note_wrappers(const struct stacks *stacks);
