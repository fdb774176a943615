#include "report/query/selection.h"

#include "common/format/modes.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

static bool is_number(const char *word, int64_t number)
{
    char *end;
    return *word && strtoll(word, &end, 10) == number && !*end;
}

/* The kernel keeps 15 bytes of a thread's name, but people type the whole. A label, "name (12)", is one
 * thread's. */
static bool is_name(const char *word, const char *name)
{
    return strcasecmp(word, name) == 0 || fnmatch(word, name, FNM_CASEFOLD) == 0 ||
           (strlen(name) == 15 && strncasecmp(word, name, 15) == 0 &&
            fnmatch(" ([0-9]*)", word + 15, 0) != 0);
}

/* A process that has renamed itself, as in "postgres: checkpointer", is also known by each part. */
static bool is_title(const char *word, const char *title)
{
    for (const char *part = title, *end; (end = strstr(part, ": ")); part = end + 2) {
        char name[NAME_MAX];
        snprintf(name, sizeof name, "%.*s", (int)(end - part), part);
        if (is_name(word, name) || is_name(word, end + 2))
            return true;
    }
    return is_name(word, title);
}

static bool is_process(struct profile *profile, uint32_t id, const char *word)
{
    const struct process *process = &profile->processes.items[id];
    int64_t rank = process->rank;
    if (rank >= 0 && strncasecmp(word, "rank", 4) == 0 && is_number(word + 4 + strspn(word + 4, " :="), rank))
        return true;
    return is_title(word, process->name) || is_number(word, process->pid) ||
           (strchr(word, '(') && strcmp(word, process_label(profile, id)) == 0);
}

static bool is_thread(struct profile *profile, uint32_t id, const char *word)
{
    const struct thread *thread = &profile->threads.items[id];
    return is_name(word, thread->name) || is_number(word, thread->tid) ||
           (strcasecmp(word, "main") == 0 && (thread->flags & THREAD_MAIN)) ||
           (strchr(word, '(') && strcmp(word, thread_label(profile, id)) == 0);
}

static bool is_timer(struct profile *profile, uint32_t id, const char *word)
{
    return strcmp(word, profile->timers.items[id].name) == 0;
}

struct chooser {
    bool (*matches)(struct profile *profile, uint32_t id, const char *word);
    const char *before, *after; /* The word, in the message for one that matches nothing. */
};

static bool choose_word(struct profile *profile, const struct chooser *chooser, const char *word,
                        bool *chosen, size_t count)
{
    bool found = false;
    for (uint32_t id = 1; id < count; id++)
        if (chooser->matches(profile, id, word))
            chosen[id] = found = true;
    return found;
}

/* A word is a name or, failing that, a comma list of names. */
static bool choose(struct profile *profile, const struct chooser *chooser, const word_list *words,
                   bool **chosen, size_t count, struct error *err)
{
    *chosen = memset(xmalloc(count), !words->count, count);
    array_each(word, words) {
        const char *rest = *word;
        if (choose_word(profile, chooser, rest, *chosen, count))
            continue;
        do {
            struct bytes item;
            list_next(&rest, ",", &item);
            const char *part = profile_text(profile, item.data, item.size);
            if (!choose_word(profile, chooser, part, *chosen, count))
                return error_set(err, "%s%s%s", chooser->before, part, chooser->after);
        } while (rest[strspn(rest, ", ")]);
    }
    return true;
}

/* A slice goes by its middle, so that ranges that meet share no cost and lose none. */
static void choose_slices(struct selection *selection, const struct profile *profile,
                          const struct query *query)
{
    bool whole = !query->from_ns && !query->to_ns, any = false;
    selection->slices = xcalloc(profile->slices.count, sizeof(bool));
    selection->slices[0] = !query->from_ns;
    for (size_t id = 1; id < profile->slices.count; id++) {
        const struct slice *slice = &profile->slices.items[id];
        uint64_t middle = (slice->start_ns + slice->end_ns) / 2;
        if (middle < query->from_ns || (query->to_ns && middle >= query->to_ns))
            continue;
        if (!any || slice->start_ns < selection->begin_ns)
            selection->begin_ns = slice->start_ns;
        selection->end_ns = MAX(selection->end_ns, slice->end_ns);
        selection->slices[id] = any = true;
    }
    if (whole) {
        selection->begin_ns =
            any && selection->begin_ns < profile->begin_ns ? selection->begin_ns : profile->begin_ns;
        selection->end_ns = profile->end_ns;
    }
}

static void clip_costs(struct selection *selection, const struct profile *profile)
{
    size_t bytes = profile->costs.count * sizeof *profile->costs.items;
    selection->clipped = xmemdup(profile->costs.items, bytes, bytes);
    piece_list pieces = { 0 };
    array_each(run, &profile->runs) {
        if (!run_has_moments(profile, run))
            continue;
        for (uint32_t i = 0; i < run->count; i++)
            selection->clipped[run->first + i].value = 0;
        if (!selection->threads[run->thread] ||
            (profile->slices.items[run->slice].end_ns < selection->from_ns && !run->is_estimate))
            continue;
        run_pieces(profile, run, &pieces);
        array_each(piece, &pieces)
            selection->clipped[piece->cost].value += selection_part(selection, *piece);
    }
    array_free(&pieces);
}

bool selection_make(struct selection *selection, struct profile *profile, const struct query *query,
                    struct error *err)
{
    static const struct chooser processes = { is_process, "no process matches \"",
                                              "\": `--view processes` lists them" };
    static const struct chooser threads = { is_thread, "no thread matches \"",
                                            "\": `--view threads` lists them" };
    static const struct chooser timers = { is_timer, "Timer with name ", " not found." };
    *selection = (struct selection){ 0 };
    if (!choose(profile, &processes, &query->processes, &selection->processes, profile->processes.count,
                err) ||
        !choose(profile, &threads, &query->threads, &selection->threads, profile->threads.count, err) ||
        !choose(profile, &timers, &query->timers, &selection->timers, profile->timers.count, err))
        return false;
    for (size_t id = 1; id < profile->timers.count; id++)
        selection->timers[id] |= selection->timers[profile->timers.items[id].parent];
    selection->asked_processes =
        xmemdup(selection->processes, profile->processes.count, profile->processes.count);
    selection_trim_threads(selection, profile);
    choose_slices(selection, profile, query);
    selection->from_ns = query->from_ns;
    selection->to_ns = query->to_ns ?: UINT64_MAX;
    if ((query->from_ns || query->to_ns) && profile->costs.count)
        clip_costs(selection, profile);
    return true;
}

void selection_trim_threads(struct selection *selection, const struct profile *profile)
{
    for (size_t id = 0; id < profile->threads.count; id++)
        selection->threads[id] &= selection->processes[profile->threads.items[id].process];
}

void selection_free(struct selection *selection)
{
    free(selection->processes);
    free(selection->asked_processes);
    free(selection->threads);
    free(selection->timers);
    free(selection->slices);
    free(selection->clipped);
}
