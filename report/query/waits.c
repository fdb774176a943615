#include "report/query/waits.h"

#include "common/base/sort.h"
#include "common/format/modes.h"

enum {
    LEAST_STALL_NS = 10000000,
    STALL_FACTOR = 10, /* Over the median of its like, of which there must be as many. */
    RARE_SHARE = 4,    /* Rare waits take at most one part in so many of the run. */
};

static bool is_chosen(const struct one_wait *wait, enum wait_choice choice)
{
    return choice == WAITS_BLOCKED ? !(wait->flags & WAIT_TIMED)
                                   : !wait->is_twin && (choice == WAITS_ALL || wait->is_lock);
}

/* What came before the first file belongs to another. */
static int64_t part_ns(const struct stacks *stacks, struct piece piece)
{
    return piece_between(&piece, MAX(stacks->selection.from_ns, stacks->profile->begin_ns),
                         stacks->selection.to_ns);
}

static bool is_selected(const struct selection *selection, const struct one_wait *wait)
{
    return selection->threads[wait->thread] && selection->timers[wait->timer];
}

static int64_t total_ns(const struct stacks *stacks, const struct one_wait *wait)
{
    return is_selected(&stacks->selection, wait)
               ? part_ns(stacks, wait_piece(wait)) + part_ns(stacks, wait_others_piece(stacks->profile, wait))
               : 0;
}

static int longest_first(const void *left, const void *right)
{
    const struct one_wait *a = *(const struct one_wait *const *)left,
                          *b = *(const struct one_wait *const *)right;
    return COMPARE(wait_length_ns(b), wait_length_ns(a)) ?: COMPARE(a, b);
}

struct length {
    uint64_t ns, count;
};

static void sum_up(const struct stacks *stacks, struct wait_row *row)
{
    ARRAY(struct length) lengths = { 0 };
    array_each(item, &row->waits) {
        const struct one_wait *wait = *item;
        struct piece others = wait_others_piece(stacks->profile, wait);
        others.value = (int64_t)wait->others;
        array_push(&lengths, (struct length){ wait_length_ns(wait), part_ns(stacks, wait_piece(wait)) > 0 });
        if (wait->others)
            array_push(&lengths, (struct length){ wait->others_ns / wait->others, part_ns(stacks, others) });
        row->is_estimate |= !(wait->flags & WAIT_TIMED);
    }
    array_sort_by_key(&lengths);
    array_each(length, &lengths)
        row->count += length->count;
    uint64_t passed = 0;
    array_each(length, &lengths) {
        row->median_ns = 2 * passed < row->count ? length->ns : row->median_ns;
        passed += length->count;
    }
    array_free(&lengths);
    array_filter(wait, &row->waits, part_ns(stacks, wait_piece(*wait)) > 0);
    array_sort(&row->waits, longest_first);
}

/* Nobody means to wait for a lock or a disk. The other waits may be a thread's way to be idle. */
static uint8_t rate_stall(const struct stacks *stacks, const struct wait_row *row)
{
    if (!row->waits.count)
        return 0;
    const struct one_wait *longest = row->waits.items[0];
    uint64_t longest_ns = wait_length_ns(longest),
             run_ns = stacks->profile->end_ns - stacks->profile->begin_ns;
    if (longest_ns < LEAST_STALL_NS || longest->flags & WAIT_UNFINISHED || longest->is_idle)
        return 0;
    bool is_unusual = row->count >= STALL_FACTOR && longest_ns / STALL_FACTOR >= row->median_ns;
    bool is_rare = row->whole_run_ns <= run_ns / RARE_SHARE;
    bool is_disk = longest->kind == AWAITED_NO_CALL ||
                   (longest->kind == AWAITED_FILE && strncmp(longest->path, "/dev/", 5) != 0);
    if (longest->is_lock || is_disk)
        return is_unusual || is_rare ? 2 + longest->is_lock : 0;
    bool is_answer = longest->kind == AWAITED_PIPE || longest->kind == AWAITED_SOCKET ||
                     longest->kind == AWAITED_CHILD || longest->kind == AWAITED_IO ||
                     awaited_is_futex(longest->kind);
    return is_answer && is_unusual && longest_ns <= run_ns / RARE_SHARE;
}

static int stalls_first(const void *left, const void *right)
{
    const struct wait_row *a = left, *b = right;
    uint64_t a_ns = a->waits.count ? wait_length_ns(a->waits.items[0]) : 0;
    uint64_t b_ns = b->waits.count ? wait_length_ns(b->waits.items[0]) : 0;
    return COMPARE(b->stall, a->stall) ?: COMPARE(b_ns, a_ns) ?: COMPARE(a->node, b->node) ?: strcmp(a->name, b->name);
}

static void fill_stacks(struct waits *waits, enum wait_choice choice)
{
    const struct profile *profile = waits->waiters.profile;
    int64_t *waited = xcalloc(profile->nodes.nodes.count, sizeof *waited);
    int64_t *ended = xcalloc(profile->nodes.nodes.count, sizeof *ended);
    array_each(wait, &profile->waits) {
        waited[wait->node] += is_chosen(wait, choice) ? total_ns(&waits->waiters, wait) : 0;
        ended[wait->ender_node] = 1;
    }
    stacks_fill_with(&waits->waiters, PER_LINE, waited);
    stacks_fill_with(&waits->enders, PER_LINE, ended);
}

static void fill_rows(struct waits *waits, enum wait_choice choice)
{
    const struct stacks *stacks = &waits->waiters;
    struct idmap places = { 0 };
    array_each(wait, &stacks->profile->waits) {
        uint32_t node = stacks->node_of[wait->node];
        if (!node || !is_chosen(wait, choice) || !is_selected(&stacks->selection, wait))
            continue;
        bool is_by_lock = choice == WAITS_ALL && wait->is_lock && wait->is_identified;
        uint32_t *place = idmap_at(&places, is_by_lock ? 0 : node, (uintptr_t)wait->name);
        if (!*place) {
            array_push(&waits->rows,
                       (struct wait_row){ .name = wait->name, .family = wait->family, .node = node });
            *place = waits->rows.count;
        }
        array_push(&waits->rows.items[*place - 1].waits, wait);
        waits->rows.items[*place - 1].total_ns += total_ns(stacks, wait);
        waits->rows.items[*place - 1].whole_run_ns += wait_length_ns(wait) + wait->others_ns;
    }
    idmap_free(&places);
    array_each(row, &waits->rows) {
        sum_up(stacks, row);
        row->node = row->waits.count ? stacks->node_of[row->waits.items[0]->node] : row->node;
        row->stall = rate_stall(stacks, row);
    }
    array_each(row, &waits->rows)
        if (!row->total_ns)
            array_free(&row->waits);
    array_filter(row, &waits->rows, row->total_ns);
    array_sort(&waits->rows, stalls_first);
}

bool waits_build(struct waits *waits, struct profile *profile, const struct query *query,
                 enum wait_choice choice, struct error *err)
{
    const struct metric *metric = metric_of(COLUMN_LOCK_WAIT);
    *waits = (struct waits){ .waiters = { .profile = profile, .query = query, .metric = metric },
                             .enders = { .profile = profile, .query = &waits->unfiltered, .metric = metric },
                             .unfiltered = { .hide = query->hide, .own = query->own, .raw = query->raw } };
    const char *path = profile->recordings.items[1].path;
    if (!(profile->modes & MODES_WAITS))
        return error_set(err, "%s has no waits: that needs `ringprof record -m wall,locks`", path);
    if (!profile->has_moments && profile->costs.count)
        return error_set(err, "%s is from a ringprof that kept no single waits: record it again", path);
    if (!selection_make(&waits->waiters.selection, profile, query, err))
        return false;
    for (uint32_t id = 1; id < profile->threads.count; id++)
        *idmap_at(&waits->threads, profile->threads.items[id].process, profile->threads.items[id].tid) = id;
    fill_stacks(waits, choice);
    fill_rows(waits, choice);
    return true;
}

void waits_free(struct waits *waits)
{
    array_each(row, &waits->rows)
        array_free(&row->waits);
    array_free(&waits->rows);
    idmap_free(&waits->threads);
    stacks_free(&waits->waiters);
    stacks_free(&waits->enders);
}

uint32_t waits_ender(const struct waits *waits, const struct one_wait *wait)
{
    uint32_t process = waits->waiters.profile->threads.items[wait->thread].process;
    return wait->ender ? idmap_get(&waits->threads, process, wait->ender) : 0;
}

const char *waits_ending_text(const struct waits *waits, const struct one_wait *wait)
{
    struct profile *profile = waits->waiters.profile;
    uint32_t thread = waits_ender(waits, wait);
    const char *state = wait->flags & WAIT_UNFINISHED ? "not over" : "";
    if (!wait->ender)
        return state;
    const char *verb = !(wait->flags & WAIT_HELD) ? "ended by" : wait->is_lock ? "held by" : "that of";
    return profile_format(profile, "%s%s%s %s", state, *state ? ", " : "", verb,
                          thread ? thread_label(profile, thread)
                                 : profile_format(profile, "thread %u", wait->ender));
}

const char *waits_row_text(const struct waits *waits, const struct wait_row *row)
{
    const char *mark = row->is_estimate ? "~" : "";
    return profile_format(waits->waiters.profile, "%s%s, median %s%s, longest %s%s, in all %s%s", mark,
                          plural((int64_t)row->count, "wait").text, mark, duration(row->median_ns).text, mark,
                          duration(wait_length_ns(row->waits.items[0])).text, mark,
                          duration(row->total_ns).text);
}
