/* waits.c: says what each wait was for, from its call's arguments and from the functions on its stack. */
#include "report/names/charge.h"
#include "report/names/names.h"
#include "report/names/twins.h"
#include "report/names/wait_rules.h"

#include <fnmatch.h>
#include <inttypes.h>

enum { MOST_FRAMES = 64 }; /* That are looked at, from the innermost. */

#define IS_KNOWN (UINT64_C(1) << MOST_WAIT_RULES)

/* One frame of a recorded stack. */
struct spot {
    uint32_t node, index; /* Among its location's frames. */
    uint32_t function;
};

/* What a stack says. */
struct verdict {
    const struct wait_rule *rule; /* NULL: nothing. */
    uint32_t shown;               /* The stack for its wall time. */
    bool is_from_libc;
};

struct namer {
    struct profile *profile;
    bool raw;
    uint64_t *matches; /* By function: a bit for each rule, and IS_KNOWN. */
    ARRAY(struct verdict) verdicts;
    struct idmap verdict_ids, shown;
    struct timed_waits timed;
};

static uint64_t matches_of(struct namer *namer, uint32_t function)
{
    uint64_t *matches = &namer->matches[function];
    const char *name = function_name(namer->profile, function);
    const char *module = namer->profile->modules.items[namer->profile->functions.items[function].module].name;
    bool is_postgres = strstr(module, "postgres") || strstr(module, "postmaster");
    for (const struct wait_rule *rule = wait_rules; !(*matches & IS_KNOWN) && rule->noun; rule++)
        for (const char *const *glob = rule->globs; *glob && (is_postgres || !(rule->traits & IN_POSTGRES));
             glob++)
            *matches |= (uint64_t)(fnmatch(*glob, name, 0) == 0) << (rule - wait_rules);
    return *matches |= IS_KNOWN;
}

static size_t find_spots(const struct profile *profile, uint32_t node, struct spot spots[MOST_FRAMES])
{
    size_t count = 0;
    for (; node && count < MOST_FRAMES; node = profile->nodes.nodes.items[node].parent) {
        const struct location *location = &profile->locations.items[profile->nodes.nodes.items[node].key];
        for (uint32_t index = location->count; index-- && count < MOST_FRAMES;)
            spots[count++] = (struct spot){ node, index, location_frame(profile, location, index)->function };
    }
    return count;
}

/* The stack that ends at this frame, which then stands by itself, though it was inlined. */
static uint32_t stack_to(struct profile *profile, const struct spot *spot)
{
    struct tree_node node = profile->nodes.nodes.items[spot->node];
    struct location location = profile->locations.items[node.key];
    if (location.count == 1)
        return spot->node;
    uint32_t first = profile->chains.count;
    for (uint32_t i = 0; i <= spot->index; i++) {
        struct frame frame = *location_frame(profile, &location, i);
        frame.inlined &= i < spot->index;
        array_push(&profile->chains, profile_frame(profile, &frame));
    }
    location.first = first;
    location.count = spot->index + 1;
    location.wrappers = 0;
    array_push(&profile->locations, location);
    return tree_append(&profile->nodes, node.parent, profile->locations.count - 1);
}

static bool is_standard(const struct profile *profile, const struct spot *spot)
{
    return profile->functions.items[spot->function].origins & ORIGIN_STANDARD;
}

/* How many frames there are up to the outermost one for which the rule holds. */
static size_t reach_of(struct namer *namer, const struct wait_rule *rule, const struct spot *spots,
                       size_t count, size_t standard)
{
    count = MIN(count, rule->traits & IF_INNERMOST  ? 1
                       : rule->traits & IF_STANDARD ? standard
                       : rule->traits & IF_CALLER   ? standard + 1
                                                    : count);
    while (count && !(matches_of(namer, spots[count - 1].function) >> (rule - wait_rules) & 1))
        count--;
    return count;
}

static bool may_hold(const struct wait_rule *rule, const struct one_wait *wait)
{
    return (awaited_is_futex(wait->kind) || (rule->traits & IN_POSTGRES && wait->kind != AWAITED_NO_CALL)) &&
           (!rule->kind || rule->kind == wait->kind) &&
           (!(rule->traits & IF_HELD) || wait->flags & WAIT_HELD);
}

static struct verdict judge(struct namer *namer, const struct one_wait *wait)
{
    struct profile *profile = namer->profile;
    struct spot spots[MOST_FRAMES] = { 0 };
    size_t count = find_spots(profile, wait->node, spots), standard = 0, reach = 0;
    while (standard < count && is_standard(profile, &spots[standard]))
        standard++;
    const struct wait_rule *rule = wait_rules;
    while (rule->noun && !(may_hold(rule, wait) && (reach = reach_of(namer, rule, spots, count, standard))))
        rule++;
    struct verdict verdict = { rule->noun ? rule : NULL, wait->node, false };
    for (size_t i = 0; i < reach && !(rule->traits & IF_CALLER); i++)
        if (!function_is_marker(spots[i].function))
            profile->functions.items[spots[i].function].origins |= ORIGIN_WAITING;
    if (reach && reach < count) {
        const char *module =
            profile->modules.items[profile->functions.items[spots[reach].function].module].name;
        verdict.is_from_libc = fnmatch("libc[.-]*", module, 0) == 0 || fnmatch("ld-*", module, 0) == 0 ||
                               fnmatch("libpthread*", module, 0) == 0 ||
                               fnmatch("libdl[.-]*", module, 0) == 0;
    }
    size_t called = MAX(standard, reach);
    if (!namer->raw && awaited_is_futex(wait->kind) && called > 1 && called < count &&
        is_rust(profile->functions.items[spots[called - 1].function].linkage))
        verdict.shown = stack_to(profile, &spots[called - 1]);
    return verdict;
}

static const struct verdict *verdict_on(struct namer *namer, const struct one_wait *wait)
{
    uint32_t *id = idmap_at(&namer->verdict_ids, 2 * wait->kind + !(wait->flags & WAIT_HELD), wait->node);
    if (!*id) {
        array_push(&namer->verdicts, judge(namer, wait));
        *id = namer->verdicts.count;
        if (namer->verdicts.items[*id - 1].shown != wait->node)
            *idmap_at(&namer->shown, 0, wait->node) = namer->verdicts.items[*id - 1].shown;
    }
    return &namer->verdicts.items[*id - 1];
}

/* A condition has two futexes side by side. */
static const char *futex_name(struct profile *profile, const struct one_wait *wait, const char *noun)
{
    uint64_t mask = wait->is_lock ? UINT64_MAX : ~UINT64_C(7);
    const struct location *location = &profile->locations.items[wait->variable];
    if (!location->module)
        return wait->number == UINT64_MAX
                   ? profile_format(profile, "another %s", noun)
                   : profile_format(profile, "%s 0x%" PRIx64, noun, wait->number & mask);
    const struct function *variable =
        &profile->functions.items[location_frame(profile, location, 0)->function];
    uint64_t address = location->address & ~SYMBOL_VARIABLE & mask;
    if (!*variable->linkage)
        return profile_format(profile, "%s %.200s+0x%" PRIx64, noun,
                              profile->modules.items[location->module].name, address);
    if (variable->address && address > variable->address)
        return profile_format(profile, "%s %.200s+0x%" PRIx64, noun, variable->name,
                              address - variable->address);
    return profile_format(profile, "%s %.200s", noun, variable->name);
}

static const struct {
    const char *noun, *family;
} kinds[AWAITED_COUNT] = {
    [AWAITED_UNKNOWN] = { "something else", "the rest" },
    [AWAITED_FILE] = { "file", "files" },
    [AWAITED_PIPE] = { "pipe", "pipes" },
    [AWAITED_SOCKET] = { "socket", "sockets" },
    [AWAITED_OTHER_FD] = { "descriptor", "events" },
    [AWAITED_ANY_FD] = { "any of several descriptors", "events" },
    [AWAITED_CHILD] = { "a child", "children" },
    [AWAITED_SLEEP] = { "a sleep", "sleeps" },
    [AWAITED_SIGNAL] = { "a signal", "events" },
    [AWAITED_FUTEX] = { "futex", "other threads" },
    [AWAITED_LOCK] = { "futex", "other threads" },
    [AWAITED_ZERO] = { "futex", "other threads" },
    [AWAITED_FILE_LOCK] = { "lock on file", "locks" },
    [AWAITED_SEMAPHORES] = { "System V semaphores", "locks" },
    [AWAITED_IO] = { "input or output", "files" },
    [AWAITED_NO_CALL] = { "a page fault or a stop", "the rest" },
};

static const char *name_by_kind(struct profile *profile, const struct one_wait *wait)
{
    static const char *const standard[] = { "stdin", "stdout", "stderr" };
    const char *noun = kinds[wait->kind].noun;
    switch (wait->kind) {
    case AWAITED_FILE:
    case AWAITED_FILE_LOCK:
        return profile_format(profile, *wait->path ? "%s %s" : "another %s", noun, wait->path);
    case AWAITED_OTHER_FD:
    case AWAITED_PIPE:
    case AWAITED_SOCKET:
        noun = *wait->path ? wait->path : noun;
        return wait->number == UINT64_MAX ? profile_format(profile, "another %s", noun)
               : wait->number < COUNT_OF(standard)
                   ? profile_format(profile, "%s (%s)", noun, standard[wait->number])
                   : profile_format(profile, "%s (fd %" PRIu64 ")", noun, wait->number);
    case AWAITED_SEMAPHORES:
        return profile_format(profile, "%s %" PRId64, noun, (int64_t)wait->number);
    default:
        return awaited_is_futex(wait->kind) ? futex_name(profile, wait, noun) : profile_string(profile, noun);
    }
}

static void name_wait(struct namer *namer, struct one_wait *wait)
{
    static const struct wait_rule timed = { "lock", IS_LOCK | HAS_ADDRESS, 0, NULL };
    struct profile *profile = namer->profile;
    const struct verdict *verdict = verdict_on(namer, wait);
    const struct wait_rule *rule = verdict->rule;
    bool is_timed = wait->flags & WAIT_TIMED;
    if (is_timed && !(rule && rule->traits & IS_LOCK))
        rule = &timed;
    unsigned traits = rule ? rule->traits : 0;
    wait->is_lock = traits & IS_LOCK || wait->kind == AWAITED_FILE_LOCK || wait->kind == AWAITED_SEMAPHORES;
    wait->is_identified = (!rule || traits & HAS_ADDRESS) && wait->number != UINT64_MAX;
    wait->is_idle = traits & IS_IDLE;
    wait->is_twin = !is_timed && profile->modes & MODE_LOCKS &&
                    (traits & IS_ALWAYS_TIMED ||
                     is_twin(&namer->timed, wait, traits & IS_TIMED && !verdict->is_from_libc));
    wait->name = !rule                  ? name_by_kind(profile, wait)
                 : traits & HAS_ADDRESS ? futex_name(profile, wait, rule->noun)
                                        : profile_string(profile, rule->noun);
    bool is_sleep = strcmp(wait->name, kinds[AWAITED_SLEEP].noun) == 0;
    wait->family = profile_string(profile, kinds[wait->is_lock ? AWAITED_FILE_LOCK
                                                 : is_sleep    ? AWAITED_SLEEP
                                                               : wait->kind]
                                               .family);
    if (wait->flags & WAIT_HELD && !(traits & HAS_OWNER))
        wait->ender = 0;
    if (wait->flags & WAIT_HELD && !(wait->ender && wait->is_lock))
        wait->ender_node = 0;
}

void name_waits(struct profile *profile, bool raw)
{
    if (!profile->waits.count)
        return;
    struct namer namer = { profile, raw,
                           .matches = xcalloc(profile->functions.count, sizeof *namer.matches) };
    timed_waits_find(&namer.timed, profile);
    array_each(wait, &profile->waits)
        name_wait(&namer, wait);
    array_each(run, &profile->runs)
        for (uint32_t i = 0; namer.shown.count &&
                             (run->column == COLUMN_WALL || run->column == COLUMN_BLOCKED) && i < run->count;
             i++) {
            uint32_t *node = &profile->costs.items[run->first + i].node;
            *node = idmap_get(&namer.shown, 0, *node) ?: *node;
        }
    /* No function is to be told apart from a variable of its name. */
    uint32_t unknown = profile_add_location(profile, 0, MARKER_UNKNOWN);
    array_each(wait, &profile->waits)
        if (wait->variable)
            profile->locations.items[wait->variable] = profile->locations.items[unknown];
    timed_waits_free(&namer.timed);
    free(namer.matches);
    array_free(&namer.verdicts);
    idmap_free(&namer.verdict_ids);
    idmap_free(&namer.shown);
}
