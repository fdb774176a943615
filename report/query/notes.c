#include "report/query/notes.h"

#include "report/query/leaks.h"
#include "report/query/losses.h"
#include "report/query/ranks.h"
#include "report/query/wrapper_note.h"

enum {
    MS = 1000000,
    MIB = 1 << 20,
    FILES_NAMED = 3,              /* Beyond these, files in the same state are only counted. */
    SAMPLES_FOR_A_RATE = 50,      /* Fewer say little about the rate. */
    UNEXPLAINED_LEAST = 64 * MIB, /* Code, stacks and an allocator's slack seldom come to more. */
};

static void note_gaps(struct profile *profile)
{
    size_t gaps = 0;
    array_each(recording, &profile->recordings) {
        const struct recording *previous = &profile->recordings.items[recording->previous];
        if (series_has_gap_before(profile, recording) && gaps++ < FILES_NAMED)
            profile_note(profile, "a file %s missing between %s and %s: the figures lack the %s from %s on",
                         previous->state == RECORDING_FINISHED ? "is" : "may be", previous->path,
                         recording->path, duration(recording->begin_ns - previous->end_ns).text,
                         duration(previous->end_ns).text);
    }
    if (gaps > FILES_NAMED)
        profile_note(profile, "files are missing in %zu more places", gaps - FILES_NAMED);
}

void notes_on_recordings(struct profile *profile)
{
    size_t unfinished = 0, failed = 0;
    note_gaps(profile);
    for (size_t id = 1; id < profile->recordings.count; id++) {
        const struct recording *recording = &profile->recordings.items[id];
        if (recording->state != RECORDING_FINISHED && unfinished++ < FILES_NAMED)
            profile_note(profile, "%s is %s: this is its first %s", recording->path,
                         recording->state == RECORDING_RUNNING
                             ? "still being recorded"
                             : "cut short (collector killed, disk full, or a partial copy)",
                         duration(recording->end_ns - recording->begin_ns).text);
        if (recording->previous)
            continue;
        uint32_t program = process_after_execs(profile, recording->program);
        const struct process *process = &profile->processes.items[program];
        if ((process->ending == ENDING_SIGNAL || process->status) && failed++ < FILES_NAMED)
            profile_note(profile, "%s %s", process_label(profile, program),
                         process_ending_text(profile, program));
    }
    if (unfinished > FILES_NAMED)
        profile_note(profile, "%zu more files are cut short or still being recorded",
                     unfinished - FILES_NAMED);
    if (failed > FILES_NAMED)
        profile_note(profile, "%zu more programs failed or were killed", failed - FILES_NAMED);
    if (profile->paused_ns)
        profile_note(profile, "recording was paused for %s", duration(profile->paused_ns).text);
}

static void note_rate(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    uint32_t asked = UINT32_MAX;
    for (size_t id = 1; id < profile->recordings.count; id++)
        asked = MIN(asked, profile->recordings.items[id].rate_hz);
    int64_t samples = stacks_sum_column(stacks, COLUMN_SAMPLES);
    int64_t sampled = stacks->total - stacks_marked(stacks, MARKER_UNSAMPLED) -
                      stacks_marked(stacks, MARKER_LOADING) - stacks_marked(stacks, MARKER_EXIT) -
                      stacks_marked(stacks, MARKER_LOST) - stacks_marked(stacks, MARKER_KERNEL);
    double rate = sampled > 0 ? 1e9 * (double)samples / (double)sampled : asked;
    if (samples < SAMPLES_FOR_A_RATE || rate >= 0.7 * asked)
        return;
    const char *why =
        profile->has_stops ? "each sample stops its thread, so they are spaced to cost it little"
        : profile->why_tick_only
            ? profile_format(profile, "%s, which leaves only the kernel's tick", profile->why_tick_only)
            : "the kernel's tick limits CPU timers and time in the kernel";
    profile_note(profile, "sampled at %.0f Hz, not the %u Hz asked: %s; the totals still hold", rate, asked,
                 why);
}

/* These point to no row, because many views and metrics have none for [lost]. */
static void note_losses(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    const struct metric *metric = stacks->metric;
    struct losses losses = losses_sum(profile, &stacks->selection, metric->modes);
    if (metric->column == COLUMN_TIME && losses.unseen_ns >= MS)
        profile_note(profile,
                     "%s of CPU time went to programs that were not profiled (static, setuid, under a "
                     "seccomp filter, left out by "
                     "--no-children, or started without ringprof's variables)",
                     duration(losses.unseen_ns).text);
    if (metric->charge == CHARGE_ALLOCATION && losses.events)
        profile_note(profile, "%s allocation events were lost, so the heap figures are incomplete",
                     amount(UNIT_COUNT, (int64_t)losses.events).text);
    if (metric->charge != CHARGE_ALLOCATION && metric->column != COLUMN_FAULTS && losses.samples)
        profile_note(profile,
                     "%s samples were lost because the collector fell behind, so the stacks are incomplete",
                     amount(UNIT_COUNT, (int64_t)losses.samples).text);
}

static void note_peak(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    const struct high_point *peak = &stacks->peak;
    size_t count = 0;
    for (size_t id = 1; id < profile->processes.count; id++)
        count +=
            stacks->selection.asked_processes[id] &&
            profile->processes.items[id].peaks[peak_kind(stacks->metric->column, stacks_space(stacks))].bytes;
    if (peak->count > 1)
        profile_note(profile, "this is what %u processes held together at %s; --process gives one's own peak",
                     peak->count, duration(peak->time_ns).text);
    else if (count > 1)
        profile_note(profile,
                     "this is the peak of %s, the largest of %zu processes; --process chooses another",
                     process_label(profile, peak->process), count);
    if (count && (stacks->query->from_ns || stacks->query->to_ns))
        profile_note(profile,
                     "the peak is one moment, at %s, whatever --from and --to say; try --metric live",
                     duration(peak->time_ns).text);
    if (!count && stacks->metric->column == COLUMN_RESIDENT)
        profile_note(
            profile,
            "resident memory was not measured: the run was too brief, or an older ringprof recorded it");
}

void notes_on_moment(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    if (metric_is_peak(stacks->metric))
        note_peak(stacks);
    if (stacks->metric->column == COLUMN_LIVE && (stacks->query->from_ns || profile->begin_ns))
        profile_note(profile, "this is what grew from %s to %s; other stacks shrank by %s",
                     duration(stacks->selection.begin_ns).text, duration(stacks->selection.end_ns).text,
                     byte_size(stacks->shrunk).text);
}

/* Memory that the chosen space does not show, in the process that has the most. */
static void note_other_memory(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    uint64_t others[SPACE_COUNT] = { 0 }, unexplained = 0;
    uint32_t suspect = 0;
    for (uint32_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        if (!stacks->selection.processes[id])
            continue;
        for (int space = 0; space < SPACE_COUNT; space++)
            others[space] = MAX(others[space], process->peaks[space].bytes);
        uint64_t heap = process->peaks[SPACE_HEAP].bytes, resident = process->peak_resident_bytes;
        /* A forked child's resident size starts as its parent's. */
        bool inherited =
            process->parent && profile->processes.items[process->parent].peak_resident_bytes > resident / 2;
        if (!inherited && resident / 4 > heap && resident / 4 > process->peaks[SPACE_MAPPED].bytes &&
            resident - heap > unexplained) {
            unexplained = resident - heap;
            suspect = id;
        }
    }
    uint64_t shown = others[SPACE_HEAP];
    if (unexplained >= UNEXPLAINED_LEAST)
        profile_note(
            profile,
            "%s had %s resident but at most %s from malloc: it has an allocator of its own, or large "
            "static or mapped data (`-m faults` shows who touched it)",
            process_label(profile, suspect),
            byte_size(profile->processes.items[suspect].peak_resident_bytes).text,
            byte_size(profile->processes.items[suspect].peaks[SPACE_HEAP].bytes).text);
    if (others[SPACE_MAPPED] >= MIB && others[SPACE_MAPPED] >= shown / 4)
        profile_note(profile, "up to %s more came straight from mmap or sbrk%s: see --memory mapped",
                     byte_size(others[SPACE_MAPPED]).text,
                     others[SPACE_MAPPED] > shown ? ", as with an allocator of its own" : "");
    if (others[SPACE_POOL] && others[SPACE_POOL] >= shown / 100)
        profile_note(profile, "pools handed out up to %s: see --memory pool",
                     byte_size(others[SPACE_POOL]).text);
}

static void note_memory(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    uint64_t sample_bytes = 0;
    array_each(recording, &profile->recordings)
        sample_bytes = MAX(recording->sample_bytes, sample_bytes);
    if (stacks->estimated)
        profile_note(profile, "heap figures are estimates, from one allocation sampled in about every %s",
                     byte_size(sample_bytes).text);
    notes_on_moment(stacks);
    const char *unscanned =
        stacks->metric->column == COLUMN_LOST ? leaks_find_unscanned(profile, &stacks->selection) : NULL;
    if (unscanned)
        profile_note(profile, "%s: `--view leaks` has what was not freed", unscanned);
    if (stacks->query->space == SPACE_HEAP && stacks->metric->column != COLUMN_RESIDENT &&
        stacks->metric->column != COLUMN_LOST)
        note_other_memory(stacks);
}

void notes_on_resolution(const struct stacks *stacks)
{
    uint64_t resolution_ns = stacks_resolution_ns(stacks),
             rate_hz = stacks->profile->recordings.items[1].rate_hz;
    if (rate_hz && resolution_ns > 1000000000 / rate_hz)
        profile_note(stacks->profile,
                     "there were too many samples to keep all their times: the resolution is %s",
                     duration(resolution_ns).text);
}

static void note_range(const struct stacks *stacks)
{
    const struct query *query = stacks->query;
    const struct selection *selection = &stacks->selection;
    uint64_t end_ns = stacks->profile->end_ns,
             to_ns = query->to_ns && query->to_ns < end_ns ? query->to_ns : end_ns;
    if ((!query->from_ns && !query->to_ns) || !stacks->total || metric_is_peak(stacks->metric))
        return;
    notes_on_resolution(stacks);
    uint64_t slack = to_ns > query->from_ns ? (to_ns - query->from_ns) / 10 : 0;
    if (selection->begin_ns + slack < query->from_ns || selection->begin_ns > query->from_ns + slack ||
        selection->end_ns + slack < to_ns || selection->end_ns > to_ns + slack)
        profile_note(stacks->profile, "the time slices nearest to that range cover %s to %s",
                     duration(selection->begin_ns).text, duration(selection->end_ns).text);
}

/* Of the threads that spent a good part of their lives on it. */
static void note_gil(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    int64_t *waits_ns = xcalloc(profile->threads.count, sizeof *waits_ns), waited_ns = 0, lived_ns = 0,
            count = 0;
    array_each(run, &profile->runs)
        for (size_t i = 0; i < run->count && stacks_has_run(stacks, run, stacks->metric->column); i++) {
            const struct cost *cost = &selection_costs(&stacks->selection, profile)[run->first + i];
            const struct location *last =
                &profile->locations.items[profile->nodes.nodes.items[cost->node].key];
            waits_ns[run->thread] += !last->module && last->address == MARKER_GIL ? cost->value : 0;
        }
    for (uint32_t id = 1; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];
        uint64_t end_ns = MIN(thread_end_ns(profile, id), stacks->selection.end_ns);
        int64_t life_ns =
            MAX((int64_t)(end_ns - MAX(thread->start_ns, stacks->selection.begin_ns)), waits_ns[id]);
        if (waits_ns[id] > life_ns / 3) {
            waited_ns += waits_ns[id];
            lived_ns = (int64_t)MIN((uint64_t)lived_ns + life_ns, INT64_MAX);
            count++;
        }
    }
    free(waits_ns);
    if (waited_ns > (int64_t)(stacks->selection.end_ns - stacks->selection.begin_ns) / 20)
        profile_note(profile, "%s waited for the GIL %s of the time (%s): %s shows who held it",
                     plural(count, "thread").text, percentage(waited_ns, lived_ns).text,
                     duration(waited_ns).text,
                     profile->modes & MODE_LOCKS ? "--metric lock_release" : "`-m locks`");
}

void notes_on_stacks(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    const struct metric *metric = stacks->metric;
    if (metric->column == COLUMN_TIME)
        note_rate(stacks);
    note_losses(stacks);
    if (metric->charge == CHARGE_ALLOCATION)
        note_memory(stacks);
    if (metric->column == (profile->modes & MODE_LOCKS ? COLUMN_LOCK_WAIT : COLUMN_WALL))
        note_gil(stacks);
    if (metric->charge == CHARGE_WAIT && stacks->estimated)
        profile_note(profile,
                     "%s of the %s is an estimate, from looks at threads in locks that no hook times",
                     percentage(stacks_sum_estimates(stacks), stacks->total).text, metric->title);
    int64_t cut = stacks_marked(stacks, MARKER_TRUNCATED);
    if (cut > stacks->total / 100)
        profile_note(profile, "stacks that were cut short, under [truncated], have %s of the %s",
                     percentage(cut, stacks->total).text, metric->title);
    int64_t in_kernel = stacks_marked(stacks, MARKER_KERNEL);
    if (in_kernel > stacks->total / 20 && metric->column == COLUMN_FAULTS)
        profile_note(profile,
                     "faults inside system calls, under [kernel], have %s of the %s and no stacks: perf "
                     "shows those of read() only to root, and those of MAP_POPULATE and mlock() to nobody",
                     percentage(in_kernel, stacks->total).text, metric->title);
    else if (in_kernel > stacks->total / 20)
        profile_note(
            profile, "system calls and page faults, under [kernel], have %s of the %s and no stacks: %s",
            percentage(in_kernel, stacks->total).text, metric->title,
            profile->has_copies
                ? "from outside, perf samples them only for root (--clock thread uses ptrace, which does)"
                : "on an old kernel, or under a tracer, a sample there makes calls fail with EINTR (--clock "
                  "process accepts "
                  "that)");
    note_wrappers(stacks);
    note_range(stacks);
    ranks_note_spread(stacks);
}

void notes_on_nothing(const struct stacks *stacks)
{
    struct profile *profile = stacks->profile;
    const struct query *query = stacks->query;
    const char *title = stacks->metric->title;
    if (stacks->total)
        profile_note(profile, "nothing to show: less than half a millisecond of %s", title);
    else if (query->from_ns >= profile->end_ns && query->from_ns)
        profile_note(profile, "nothing to show: the recording ends at %s", duration(profile->end_ns).text);
    else if (query_narrows(query))
        profile_note(profile, "nothing to show: the filters leave no %s", title);
    else if (stacks->metric->charge == CHARGE_ALLOCATION && query->space != SPACE_HEAP)
        profile_note(profile, "nothing to show: the profile has no %s in %s memory", title,
                     memory_kinds[query->space].name);
    else
        profile_note(profile, "nothing to show: the profile has no %s", title);
}
