/* distinct.h: makes a row of each function that the programmer wrote. */
#pragma once

#include "report/model/profile.h"

/* Moves the frames of a function's copies (inlined, instantiated, in several modules or builds) to one of
 * them. Then adds to the names that different functions share the least that tells them apart: parameters,
 * the file, the line. Every function must have its `name` and `origins`; `raw` says that names are whole. */
void distinct_functions(struct profile *profile, bool raw);
