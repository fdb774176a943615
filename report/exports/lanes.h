/* lanes.h: what the page shows of the threads' states over time. */
#pragma once

#include "report/exports/numbering.h"
#include "report/exports/steps.h"
#include "report/text/json.h"

/* The member `lanes` of the type Profile in report/page/types.d.ts. */
void lanes_write(struct json *json, const struct stacks *stacks, const struct steps *steps,
                 struct numbering *threads);
