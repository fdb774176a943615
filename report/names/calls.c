/* calls.c: makes each stack say what was called: with the frames that tail calls dropped, and with the right
 * one of the functions that share some code. */
#include "report/names/names.h"

/* Of a location. They spare most nodes a search. */
enum { BEFORE_JUMPS = 1, AFTER_JUMPS = 2, ENDS_IN_JUMPS = 4, IS_SHARED = 8 };

struct rebuild {
    struct profile *profile;
    const struct symbol_search *search;
    struct symbol_source **sources; /* By module. */
    uint8_t *marks;                 /* By recorded location. */
    struct idmap late_choices, wholes;
    uint32_t chosen;
    struct tree tree;
};

static uint32_t function_at(const struct profile *profile, uint32_t location)
{
    return location ? location_frame(profile, &profile->locations.items[location], 0)->function : 0;
}

/* By name, as DWARF may know one piece and not the other. */
static bool are_one_function(const struct profile *profile, uint32_t one, uint32_t other)
{
    const struct function *a = &profile->functions.items[function_at(profile, one)],
                          *b = &profile->functions.items[function_at(profile, other)];
    return *a->linkage && a->linkage == b->linkage && a->module == b->module;
}

static uint32_t copy_location(struct profile *profile, uint32_t id)
{
    array_push(&profile->locations, profile->locations.items[id]);
    return profile->locations.count - 1;
}

/* The function alone, with no line. */
static uint32_t whole_function(struct rebuild *rebuild, uint32_t id)
{
    struct profile *profile = rebuild->profile;
    uint32_t *whole = idmap_at(&rebuild->wholes, 0, id);
    if (!*whole) {
        *whole = copy_location(profile, id);
        struct location *location = &profile->locations.items[*whole];
        struct frame frame = { .function = function_at(profile, id) };
        frame.file = profile->functions.items[frame.function].file;
        location->wrappers = location->wrappers == location->count;
        location->first = profile->chains.count;
        location->count = 1;
        array_push(&profile->chains, profile_frame(profile, &frame));
    }
    return *whole;
}

static struct symbol_place place_of(struct rebuild *rebuild, uint32_t id)
{
    const struct location *location = &rebuild->profile->locations.items[id];
    struct symbol_source **source = &rebuild->sources[location->module];
    if (!*source)
        *source =
            symbol_source_open(&rebuild->profile->modules.items[location->module].file, -1, rebuild->search);
    return (struct symbol_place){ *source, location->module, location->address };
}

static void receive(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    (void)index;
    struct rebuild *rebuild = context;
    struct profile *profile = rebuild->profile;
    rebuild->chosen = copy_location(profile, rebuild->chosen);
    profile_name_location(profile, rebuild->chosen, profile->locations.items[rebuild->chosen].quality, frames,
                          count);
}

/* Debug information that the recording lacked may settle it. */
static uint32_t choose(struct rebuild *rebuild, uint32_t caller, bool is_jump, uint32_t callee)
{
    if (!(rebuild->marks[callee] & IS_SHARED))
        return callee;
    const struct location *locations = rebuild->profile->locations.items;
    uint32_t recorded = idmap_get(&rebuild->profile->choices, caller, callee) ?: callee;
    if (!locations[caller].module || !(locations[caller].is_named_late || locations[callee].is_named_late))
        return recorded;
    uint32_t *late = idmap_at(&rebuild->late_choices, caller, callee);
    if (!*late) {
        rebuild->chosen = callee;
        symbol_choose_callee(place_of(rebuild, caller), is_jump, place_of(rebuild, callee), receive, rebuild);
        *late = rebuild->chosen == callee ? recorded : rebuild->chosen;
    }
    return *late;
}

/* Adds what follows the caller, up to the callee if there is one. A jump to another piece of the same
 * function, such as "f.cold", is no call, and one in a file that proved damaged is not to be trusted. */
static uint32_t add_call(struct rebuild *rebuild, uint32_t node, uint32_t caller, uint32_t callee)
{
    const struct profile *profile = rebuild->profile;
    uint32_t id = idmap_get(&profile->tail_call_ids, caller, callee);
    for (uint32_t jump = 0;;) {
        const struct tail_call *call = &profile->tail_calls.items[id];
        uint32_t next = choose(rebuild, caller, jump, id ? call->jump : callee);
        if (profile->locations.items[jump].quality > SYMBOL_NOTHING && !are_one_function(profile, jump, next))
            node = tree_append(&rebuild->tree, node, jump);
        if (!id)
            return next ? tree_append(&rebuild->tree, node, next) : node;
        jump = call->is_exact ? next : whole_function(rebuild, next);
        caller = call->is_exact ? call->jump : 0;
        id = call->next;
    }
}

/* Returns whether any location has a mark. */
static bool mark_locations(const struct profile *profile, uint8_t *marks)
{
    bool *is_shared = xcalloc(profile->functions.count, sizeof *is_shared), has_shared = false;
    for (size_t id = 1; id < profile->functions.count; id++)
        has_shared |= is_shared[id] = symbol_name_is_shared(profile->functions.items[id].linkage);
    for (size_t id = 1; has_shared && id < profile->locations.count; id++)
        marks[id] = is_shared[function_at(profile, id)] ? IS_SHARED : 0;
    array_each(call, &profile->tail_calls) {
        marks[call->caller] |= call->callee ? BEFORE_JUMPS : ENDS_IN_JUMPS;
        marks[call->callee] |= AFTER_JUMPS;
    }
    free(is_shared);
    return has_shared || profile->tail_calls.count > 1;
}

static void rebuild_stacks(struct rebuild *rebuild)
{
    struct profile *profile = rebuild->profile;
    const struct tree_node *nodes = profile->nodes.nodes.items;
    size_t count = profile->nodes.nodes.count;
    const uint8_t *marks = rebuild->marks;
    uint32_t *moved = xcalloc(count, sizeof *moved);
    tree_init(&rebuild->tree);
    array_reserve(&rebuild->tree.nodes, 2 * count);
    for (size_t id = 1; id < count; id++) {
        uint32_t parent = nodes[id].parent, caller = nodes[parent].key, key = nodes[id].key;
        moved[id] = (marks[caller] & BEFORE_JUMPS && marks[key] & AFTER_JUMPS) || marks[key] & IS_SHARED
                        ? add_call(rebuild, moved[parent], caller, key)
                        : tree_append(&rebuild->tree, moved[parent], key);
    }
    for (size_t id = 1; id < count; id++)
        if (marks[nodes[id].key] & ENDS_IN_JUMPS)
            moved[id] = add_call(rebuild, moved[id], nodes[id].key, 0);
    profile_replace_nodes(profile, &rebuild->tree, moved);
    free(moved);
}

void restore_calls(struct profile *profile, const struct symbol_search *search)
{
    struct rebuild rebuild = { profile, search,
                               xcalloc(profile->modules.count, sizeof(struct symbol_source *)),
                               .marks = xcalloc(profile->locations.count, 1) };
    if (mark_locations(profile, rebuild.marks))
        rebuild_stacks(&rebuild);
    for (size_t id = 0; id < profile->modules.count; id++)
        symbol_source_close(rebuild.sources[id]);
    free(rebuild.sources);
    free(rebuild.marks);
    idmap_free(&rebuild.late_choices);
    idmap_free(&rebuild.wholes);
}
