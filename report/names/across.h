/* across.h: gives a function the same name in two profiles. */
#pragma once

#include "report/model/profile.h"

/* A name gains parameters or a file only in a profile that has a namesake. Where both profiles have a symbol,
 * this gives it the longer of its two names in both, so that rows and filters agree. */
void names_share(struct profile *one, struct profile *other);
