/* loader.h: the state that the loader's files share. */
#pragma once

#include "report/model/load.h"

struct load_usage {
    uint64_t user_ns, system_ns, ready_ns, throttled_ns;
};

/* Below this, no sum or difference that a view makes can overflow. */
#define MAX_SUM (UINT64_C(1) << 62)

/* Stays at MAX_SUM once it gets there. */
static inline void add_to_sum(uint64_t *sum, uint64_t magnitude)
{
    *sum = magnitude < MAX_SUM - *sum ? *sum + magnitude : MAX_SUM;
}

/* What lasts for one file. */
struct load_file {
    ARRAY(struct load_usage) usages; /* By process. */
    uint32_t recording, slice;
    uint64_t identity; /* The same in the rotated files of one recording. */
    /* From the file's ids to the profile's. Entry 0 is 0. */
    id_list processes, threads, timers, modules, locations, nodes, functions;
    ARRAY(const char *) raw_strings, strings;
    /* Entries from these on come from this file. */
    uint32_t first_process, first_thread, first_location, first_peak;
};

struct loader {
    struct profile *profile;
    struct load_file file;
    struct idmap series, processes, threads, timers, modules, locations;
    uint32_t peak_count;
    bool merges;                     /* There are several files. */
    uint64_t sums[COLUMN_COUNT + 1]; /* Of magnitudes; the last is for all other amounts. */
};

static inline struct recording *recording_of(struct loader *loader)
{
    return &loader->profile->recordings.items[loader->file.recording];
}

/* Takes any record but a node. */
void load_record(struct loader *loader, const struct record *record);

/* Takes a record that describes code: a module, location, string, function, name or call. */
void load_code(struct loader *loader, const struct record *record);

/* These take what load_run.c passes on: the moments of the latest run, a wait, and a thread's states. */
void load_moments(struct loader *loader, const struct record_costs *from);
void load_wait(struct loader *loader, const struct record_wait *from);
void load_states(struct loader *loader, const struct record_states *from);

/* Once all files are in: an unfinished wait gives way to what is known later, and none spans a missing file.
 */
void load_drop_replaced_waits(struct profile *profile);

/* Makes the stack "[unknown]", for costs that have none. It comes before those of any file. */
void load_unknown_node(struct loader *loader);

/* Takes recordings whose `series` is the same within each, and fills in their order and their totals. */
void series_join(struct profile *profile);

enum { UNKNOWN_NODE = 1 };

/* A lone file's nodes keep their order, which spares a large table and a cache miss for each cost. It may
 * define a stack twice, and another file would then meet only one of the two. */
static inline uint32_t load_node_id(const struct loader *loader, uint32_t id)
{
    return loader->merges ? loader->file.nodes.items[id] : id ? UNKNOWN_NODE + id : 0;
}
