/* lanes.h: what the page shows of the threads' states over time. */
#pragma once

#include "report/exports/html/steps.h"
#include "report/text/json.h"

/* By step, in nanoseconds of all a lane's threads. */
enum { ALIVE, SAMPLED, RUNNING, READY, SERIES_COUNT };

/* A thread, or several that are alike. */
struct lane {
    id_list threads;
    int64_t weight; /* How much it ran, or wanted to. */
    double *series[SERIES_COUNT];
};

typedef ARRAY(struct lane) lane_list;

/* One for each thread if they are few, and otherwise for each kind. The lightest kinds share the last. */
lane_list lanes_make(const struct stacks *stacks);
void lanes_free(lane_list *lanes);

/* The member `lanes` of the type Run in report/page/types.d.ts. */
void lanes_write(lane_list *lanes, struct profile *profile, const struct steps *steps, struct json *json);
