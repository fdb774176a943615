/* metric.h: what a report can measure, and the kinds of memory that it can look at. */
#pragma once

#include "common/format/format.h"
#include "report/text/units.h"

/* Which rules choose the frame that is charged. */
enum charge_kind { CHARGE_TIME, CHARGE_ALLOCATION, CHARGE_WAIT, CHARGE_ELAPSED, CHARGE_TOUCH };

struct metric {
    const char *name, *summary;
    const char *title; /* For a heading: "CPU time". */
    uint32_t modes;    /* Any of these records it. */
    enum column column;
    enum unit unit;
    enum charge_kind charge;
};

extern const struct metric metrics[]; /* Ends with a NULL name. */

const struct metric *metric_of(enum column column);

/* Whether it describes the one moment at which there was the most. */
static inline bool metric_is_peak(const struct metric *metric)
{
    return peak_kind(metric->column, SPACE_HEAP) < PEAK_KINDS;
}

/* Of its mode. */
bool metric_is_default(const struct metric *metric);

/* The name of the first mode that records it. */
const char *metric_mode(const struct metric *metric);

/* The default metric of each of these modes in turn: pass NULL for the first. NULL after the last. */
const struct metric *metric_next_default(uint32_t modes, const struct metric *previous);

struct memory_kind {
    const char *name, *summary;
};

extern const struct memory_kind memory_kinds[]; /* Indexed by enum space. Ends with a NULL name. */
