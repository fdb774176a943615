#include "report/views/views.h"

const struct view views[] = {
    { "listing", "each function's own cost, the largest last; for scripts", .show_metric = listing_show },
    { 0 },
};
