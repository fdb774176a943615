/* together.h: finds the moment at which the processes together have the most resident, with each page once.
 */
#pragma once

#include "collector/analyses/footprint/resident.h"

/* Whether they are near it, so that each one's census should be up to date. */
bool together_is_near(void);

/* Gives each its share, if this is the moment so far. Unless it `has_time`, only if it is so by a good deal.
 */
void together_look(bool has_time);

bool together_is_largest(const struct snapshot *share);
void together_forget(void);
