/* json.h: the document of `export -f json`, which is also what the page reads. docs/exports.md describes it.
 */
#pragma once

#include "report/query/stacks.h"

#include <stdio.h>

/* With `every_metric`, the profile's other metrics follow the stacks' own, under the same query. */
bool json_write_document(const struct stacks *stacks, bool every_metric, FILE *out, struct error *err);
