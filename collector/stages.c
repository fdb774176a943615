/* stages.c: the sources and the analyses. Nothing else knows an analysis by name. */
#include "collector/events/stage.h"

/* clang-format off */
#define ROWS(ROW) \
    ROW(attached_source) \
    ROW(ring_source) \
    ROW(blocked_source) \
    ROW(faults_source) \
    ROW(generated_source) \
    ROW(cpu_analysis) \
    ROW(faults_analysis) \
    ROW(heap_analysis) \
    ROW(leaks_analysis) \
    ROW(resident_analysis) \
    ROW(tree_analysis) \
    ROW(wall_analysis) \
    ROW(locks_analysis) \
    ROW(waits_analysis) \
    ROW(states_analysis) \
    ROW(regions_analysis) \
    ROW(timers_analysis) \
    ROW(monitors_analysis)
/* clang-format on */

#define DECLARE(name) extern const struct stage name;
#define ADDRESS(name) &(name),

ROWS(DECLARE)

const struct stage *const stages[] = { ROWS(ADDRESS) NULL };

_Static_assert(COUNT_OF(stages) <= MAX_STAGES, "each needs a place for its state");
