#include "report/model/losses.h"

#include <sys/param.h>

/* Files have these as text alone. */
static const struct {
    const char *phrase;
    uint32_t modes;
} blind_spots[] = {
    { " could not be profiled", UINT32_MAX },
    { " was not profiled", UINT32_MAX },
    { " were not profiled", UINT32_MAX },
    { " events are missing", UINT32_MAX },
    { " were not sampled", MODE_TIME | MODE_TIME_THREAD | MODE_WALL },
    { " bypasses the hooks", MODE_ALLOCATIONS },
};

void losses_take_note(struct losses *losses, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(blind_spots); i++) {
        if (strstr(text, blind_spots[i].phrase) && blind_spots[i].modes & ~losses->blind_modes) {
            losses->blind_modes |= blind_spots[i].modes;
            losses->why_blind = text;
        }
    }
}

static void add(uint64_t *sum, uint64_t more)
{
    *sum = MIN(*sum + more, INT64_MAX / 2);
}

struct losses losses_sum(struct profile *profile, const struct filter *filter, uint32_t modes)
{
    struct losses sum = { 0 };
    struct selection selection;
    bool chosen = selection_make(&selection, profile, filter, &(struct error){ "" });
    for (size_t id = 0; chosen && id < profile->processes.count; id++) {
        const struct losses *losses = &profile->processes.items[id].losses;
        if (id && !selection.processes[id])
            continue;
        add(&sum.samples, losses->samples);
        add(&sum.events, losses->events);
        add(&sum.unseen_ns, losses->unseen_ns);
        sum.blind_modes |= losses->blind_modes;
        if (!sum.why_blind && losses->blind_modes & modes)
            sum.why_blind = losses->why_blind;
    }
    selection_free(&selection);
    return sum;
}
