/* monitors.c: what each monitor wrote. */
#include "report/text/text.h"
#include "report/views/views.h"

/* A profile may come from anyone, so no control character reaches the terminal but tabs and line ends. */
static void print_cleaned(const struct monitor_result *monitor, FILE *out)
{
    const char *end = monitor->result + monitor->size;
    for (const char *start = monitor->result, *stop; start < end; start = stop + 1) {
        for (stop = start; stop < end && *stop != '\n' && *stop != '\t';)
            stop++;
        char *clean = text_clean(start, stop - start);
        fprintf(out, "%s%c", clean, stop < end ? *stop : '\n');
        free(clean);
    }
}

bool monitors_show(struct profile *profile, const struct query *query, FILE *out, struct error *err)
{
    (void)query, (void)err;
    if (!profile->monitors.count)
        profile_note(profile, "nothing to show: the profile has no monitor's result");
    array_each(monitor, &profile->monitors) {
        fprintf(out, "%smonitor %s:\n", monitor == profile->monitors.items ? "" : "\n", monitor->name);
        print_cleaned(monitor, out);
    }
    return true;
}
