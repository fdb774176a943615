#include "common/format/reader.h"
#include "report/model/loader.h"
#include "report/text/progress.h"

#include <sys/stat.h>

struct loader *loader_create(struct profile *profile, size_t file_count)
{
    struct loader *loader = xcalloc(1, sizeof *loader);
    loader->profile = profile;
    loader->merges = file_count > 1;
    load_unknown_node(loader);
    return loader;
}

static void reset_file(struct load_file *file, const char *none)
{
    id_list *tables[] = { &file->processes, &file->threads, &file->timers,   &file->modules,
                          &file->locations, &file->nodes,   &file->functions };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        array_free(tables[i]);
        array_extend(tables[i], none != NULL);
    }
    array_free(&file->usages);
    array_free(&file->strings);
    array_free(&file->raw_strings);
    if (none) {
        array_push(&file->strings, none);
        array_push(&file->raw_strings, none);
    }
}

static void load_node(struct loader *loader, const struct record_node *from)
{
    struct load_file *file = &loader->file;
    struct tree *nodes = &loader->profile->nodes;
    uint32_t parent = load_node_id(loader, from->parent), location = file->locations.items[from->location];
    if (loader->merges)
        array_push(&file->nodes, tree_child(nodes, parent, location));
    else
        tree_append(nodes, parent, location);
}

static bool read_records(struct loader *loader, int fd, struct error *err)
{
    struct stat status;
    uint64_t size = fstat(fd, &status) == 0 ? status.st_size : 0;
    struct profile_reader *reader = profile_reader_create(fd);
    struct record record;
    enum profile_read result;
    bool has_end = false;
    while ((result = profile_reader_next(reader, &record, err)) == PROFILE_RECORD) {
        has_end = record.type == RECORD_END;
        if (record.type == RECORD_NODE) { /* Most are. */
            load_node(loader, &record.node);
            continue;
        }
        load_record(loader, &record);
        if (record.type == RECORD_COSTS)
            progress_advance(profile_reader_position(reader), size);
        if (loader->profile->costs.count > INT32_MAX || loader->profile->chains.count > INT32_MAX ||
            loader->profile->moments.count > INT32_MAX) {
            error_set(err, "it has more costs or names than the limit of 2^31");
            break;
        }
    }
    if (has_end && recording_of(loader)->state == RECORDING_CUT)
        recording_of(loader)->state = RECORDING_FINISHED;
    profile_reader_destroy(reader);
    for (size_t i = 0; result == PROFILE_EOF && i < COUNT_OF(loader->sums); i++)
        if (loader->sums[i] == MAX_SUM)
            return error_set(err, "its costs add up to more than the limit of 2^62");
    return result == PROFILE_EOF;
}

bool loader_read(struct loader *loader, int fd, const char *path, bool running, struct error *err)
{
    struct profile *profile = loader->profile;
    loader->file = (struct load_file){ .recording = profile->recordings.count,
                                       .first_process = profile->processes.count,
                                       .first_thread = profile->threads.count,
                                       .first_location = profile->locations.count,
                                       .first_peak = loader->peak_count + 1 };
    struct recording recording = profile->recordings.items[0];
    recording.path = profile_string(profile, path);
    recording.series = loader->file.recording;
    recording.state = running ? RECORDING_RUNNING : RECORDING_CUT;
    array_push(&profile->recordings, recording);

    reset_file(&loader->file, recording.host);
    bool ok = read_records(loader, fd, err);
    for (size_t i = 1; i < loader->file.processes.count; i++) {
        struct process *process = &profile->processes.items[loader->file.processes.items[i]];
        process->unseen_frees.paused |= recording_of(loader)->unseen_frees.paused;
        process->unseen_frees.lost_events |= recording_of(loader)->unseen_frees.lost_events;
    }
    reset_file(&loader->file, NULL);
    return ok;
}

static bool is_outdated(const struct profile *profile, const struct cost_run *run)
{
    unsigned kind = peak_kind(run->column, run->space);
    return kind < PEAK_KINDS && run->peak != thread_process(profile, run->thread)->peaks[kind].serial;
}

/* A counting sort, which keeps each thread's runs in order. */
void profile_sort_runs(struct profile *profile)
{
    size_t *starts = xcalloc(profile->threads.count + 1, sizeof *starts);
    array_each(run, &profile->runs)
        starts[run->thread + 1] += !is_outdated(profile, run);
    for (size_t thread = 0; thread < profile->threads.count; thread++)
        starts[thread + 1] += starts[thread];
    size_t count = starts[profile->threads.count];
    struct cost_run *sorted = XNEWVEC(struct cost_run, count);
    array_each(run, &profile->runs)
        if (!is_outdated(profile, run))
            sorted[starts[run->thread]++] = *run;
    free(starts);
    free(profile->runs.items);
    profile->runs.items = sorted;
    profile->runs.count = profile->runs.capacity = count;
}

void loader_finish(struct loader *loader)
{
    struct profile *profile = loader->profile;
    profile_sort_runs(profile);
    tree_drop_index(&profile->nodes);
    series_join(profile);
    load_drop_replaced_waits(profile);
    idmap_free(&loader->series);
    idmap_free(&loader->processes);
    idmap_free(&loader->threads);
    idmap_free(&loader->timers);
    idmap_free(&loader->modules);
    idmap_free(&loader->locations);
    free(loader);
}
