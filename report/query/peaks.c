#include "report/query/peaks.h"

/* Parts of one moment of one tree have the same key. */
static uint32_t *place_of(struct idmap *places, const struct profile *profile, uint32_t id, unsigned kind)
{
    const struct process *process = &profile->processes.items[id];
    return idmap_at(places, profile->recordings.items[process->recording].series,
                    process->peaks[kind].time_ns);
}

/* The recording has only the moment at which the whole tree was largest. Some of its processes may have held
 * more at another, and then the most that one of them held is the best that is known. */
struct high_point peaks_choose(const struct profile *profile, enum column column, enum space space,
                               bool *chosen)
{
    enum column of_tree = peaks_tree_column(column);
    unsigned own_kind = peak_kind(column, space), tree_kind = peak_kind(of_tree, space);
    const struct process *all = profile->processes.items;
    struct high_point *moments = xcalloc(profile->processes.count, sizeof *moments),
                      best = { .column = column };
    struct idmap places = { 0 };
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct peak *own = &all[id].peaks[own_kind], *part = &all[id].peaks[tree_kind];
        if (chosen[id] && own->bytes > best.bytes)
            best = (struct high_point){ own->time_ns, own->bytes, id, 1, column };
        if (!chosen[id] || !part->bytes)
            continue;
        uint32_t *place = place_of(&places, profile, id, tree_kind);
        struct high_point *sum = &moments[ *place = *place ?: id];
        *sum =
            (struct high_point){ part->time_ns, MIN(sum->bytes + part->bytes, INT64_MAX),
                                 part->bytes > all[sum->process].peaks[tree_kind].bytes ? id : sum->process,
                                 sum->count + 1, of_tree };
        best = sum->count > 1 && sum->bytes > best.bytes ? *sum : best;
    }
    uint32_t place = best.count > 1 ? *place_of(&places, profile, best.process, tree_kind) : 0;
    for (uint32_t id = 0; id < profile->processes.count; id++)
        chosen[id] = chosen[id] && (place ? all[id].peaks[tree_kind].bytes &&
                                                *place_of(&places, profile, id, tree_kind) == place
                                          : id == best.process);
    idmap_free(&places);
    free(moments);
    return best;
}
