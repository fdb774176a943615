/* waits.h: the single waits that a query keeps, in rows of like ones: those with the same stack, for the same
 * thing. With WAITS_ALL, the waits for one lock are like each other whatever their stacks. */
#pragma once

#include "report/query/stacks.h"

enum wait_choice {
    WAITS_ALL,     /* Each once, timed if it was. */
    WAITS_BLOCKED, /* Those that were seen from outside, which add up to the blocked time. */
    WAITS_LOCKS,   /* Those that add up to the lock time. */
};

struct wait_row {
    const char *name, *family;
    uint32_t node;                        /* In `waiters`: that of the longest. */
    ARRAY(const struct one_wait *) waits; /* The longest first. */
    int64_t total_ns;                     /* In the range, like the count. */
    uint64_t count, median_ns, whole_run_ns;
    bool is_estimate;
    uint8_t stall; /* Not 0: its longest stands out, and the higher, the surer it is that that matters. */
};

struct waits {
    struct stacks waiters, enders; /* Of PER_LINE. They end in the user's functions. */
    struct query unfiltered;       /* For the enders. */
    ARRAY(struct wait_row) rows;   /* Stalls first, and then by their longest. */
    struct idmap threads;          /* By process and tid. */
};

/* Fails if no waits were recorded. Either way, release with waits_free(). */
bool waits_build(struct waits *waits, struct profile *profile, const struct query *query,
                 enum wait_choice choice, struct error *err);
void waits_free(struct waits *waits);

static inline uint64_t wait_length_ns(const struct one_wait *wait)
{
    return wait->end_ns - wait->start_ns;
}

/* The thread that ended or held up the wait, or 0 if the profile lacks it. */
uint32_t waits_ender(const struct waits *waits, const struct one_wait *wait);

/* "ended by flusher (12)", "not over", or nothing. */
const char *waits_ending_text(const struct waits *waits, const struct one_wait *wait);

/* "12 waits, median 1.00 ms, …", for a row that has a single wait. */
const char *waits_row_text(const struct waits *waits, const struct wait_row *row);

/* Notes each cycle of threads that waited for each other to the end. */
void waits_note_deadlocks(const struct waits *waits);
