#include "report/query/states.h"

#include <math.h>

enum { NOTICEABLE_NS = 100000000 };

static int64_t part_of_slice(const struct profile *profile, const struct selection *selection, uint32_t id,
                             uint64_t ns)
{
    const struct slice *slice = &profile->slices.items[id];
    return selection_part(
        selection, (struct piece){ slice->start_ns, MAX(slice->end_ns, slice->start_ns), (int64_t)ns, 0 });
}

struct states *states_of_threads(const struct profile *profile, const struct selection *selection)
{
    struct states *all = xcalloc(profile->threads.count, sizeof *all);
    array_each(counted, &profile->states) {
        struct states *states = &all[counted->thread];
        states->running_ns += part_of_slice(profile, selection, counted->slice, counted->running_ns);
        states->ready_ns += part_of_slice(profile, selection, counted->slice, counted->ready_ns);
        uint64_t start_ns =
            MAX(MAX(profile->threads.items[counted->thread].start_ns, profile->begin_ns), selection->from_ns);
        int64_t life_ns =
            (int64_t)(MIN(thread_end_ns(profile, counted->thread), selection->to_ns) - start_ns);
        states->blocked_ns = MAX(MAX(life_ns, 0) - states->running_ns - states->ready_ns, 0);
    }
    return all;
}

/* What all the threads did in one slice. */
struct demand {
    double running_ns, ready_ns;
    uint32_t cpus;
};

struct shortage {
    double running_ns, ready_ns; /* In all. */
    double crowded_ns; /* Waited for in slices in which more threads could run than there were CPUs. */
    double wanted_ns, length_ns; /* Running or ready in those slices, and their length. */
    uint32_t cpus;
};

static struct shortage measure(const struct profile *profile, const struct selection *selection)
{
    struct demand *demands = xcalloc(profile->slices.count, sizeof *demands);
    array_each(counted, &profile->states) {
        struct demand *demand = &demands[counted->slice];
        if (!selection->threads[counted->thread])
            continue;
        demand->running_ns += (double)part_of_slice(profile, selection, counted->slice, counted->running_ns);
        demand->ready_ns += (double)part_of_slice(profile, selection, counted->slice, counted->ready_ns);
        demand->cpus = MAX(demand->cpus, thread_process(profile, counted->thread)->cpus);
    }
    struct shortage shortage = { 0 };
    for (uint32_t id = 1; id < profile->slices.count; id++) {
        const struct demand *demand = &demands[id];
        const struct slice *slice = &profile->slices.items[id];
        double length_ns = (double)part_of_slice(profile, selection, id,
                                                 slice->end_ns - MIN(slice->start_ns, slice->end_ns));
        shortage.running_ns += demand->running_ns;
        shortage.ready_ns += demand->ready_ns;
        if (demand->cpus && demand->running_ns + demand->ready_ns > (demand->cpus + 0.5) * length_ns) {
            shortage.crowded_ns += demand->ready_ns;
            shortage.wanted_ns += demand->running_ns + demand->ready_ns;
            shortage.length_ns += length_ns;
            shortage.cpus = MAX(shortage.cpus, demand->cpus);
        }
    }
    free(demands);
    return shortage;
}

static const struct process *most_throttled(const struct profile *profile, const struct selection *selection)
{
    const struct process *most = profile->processes.items;
    for (uint32_t id = 1; id < profile->processes.count; id++)
        if (selection->processes[id] && profile->processes.items[id].throttled_ns > most->throttled_ns)
            most = &profile->processes.items[id];
    return most;
}

bool states_note_shortage(struct profile *profile, const struct selection *selection)
{
    struct shortage shortage = measure(profile, selection);
    const struct process *throttled = most_throttled(profile, selection);
    uint64_t life_ns =
        throttled->end_ns - MIN(MAX(throttled->start_ns, profile->begin_ns), throttled->end_ns);
    double share = 100 * shortage.ready_ns / MAX(shortage.running_ns + shortage.ready_ns, 1);
    if (throttled->throttled_ns > MAX(life_ns / 10, NOTICEABLE_NS)) {
        profile_note(profile,
                     "a cgroup's limit of %g CPUs held it back in %s of the run: its threads waited for a "
                     "CPU %.1f%% of the time that they could run",
                     throttled->cpu_limit / 1000.0,
                     percentage((int64_t)MIN(throttled->throttled_ns, life_ns), (int64_t)life_ns).text,
                     share);
        return true;
    }
    if (shortage.crowded_ns < MAX(NOTICEABLE_NS, MAX(shortage.running_ns / 4, shortage.ready_ns / 2)))
        return false;
    profile_note(profile,
                 "too few CPUs: about %.0f threads wanted to run on %s, so they waited for a CPU %.1f%% of "
                 "the time that they could run",
                 round(shortage.wanted_ns / MAX(shortage.length_ns, 1)), plural(shortage.cpus, "CPU").text,
                 share);
    return true;
}
