/* lists.h: the leaks and the waits of a page, as rows that it can filter. */
#pragma once

#include "report/exports/html/catalog.h"

/* Each writes the member of its name, or nothing if that was not recorded. */
void lists_write_leaks(struct profile *profile, const struct query *query, struct catalog *catalog,
                       struct json *json);
void lists_write_waits(struct profile *profile, const struct query *query, struct catalog *catalog,
                       struct json *json);
