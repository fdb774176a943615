/* notes.h: tells the reader when the numbers lack something or may mislead, through profile_note(). */
#pragma once

#include "report/query/stacks.h"

/* What holds for any metric: a file that is cut or running, and how the program ended. */
void notes_on_recordings(struct profile *profile);

void notes_on_stacks(const struct stacks *stacks);

/* The part of those that says which moment a peak is, or since when live bytes grew. */
void notes_on_moment(const struct stacks *stacks);

/* Which modules lack names, if they matter to these stacks. */
void notes_on_missing_names(const struct stacks *stacks);

/* Why the total is 0. */
void notes_on_nothing(const struct stacks *stacks);

/* If the times of the samples were thinned. */
void notes_on_resolution(const struct stacks *stacks);
