/* calls.c: puts the frames that tail calls dropped back into the stacks. */
#include "report/names/names.h"

static uint32_t function_at(const struct profile *profile, uint32_t location)
{
    return location ? location_frame(profile, &profile->locations.items[location], 0)->function : 0;
}

/* The function alone, with no line. */
static uint32_t whole_function(struct profile *profile, uint32_t id)
{
    struct location location = profile->locations.items[id];
    struct frame frame = { .function = function_at(profile, id) };
    frame.file = profile->functions.items[frame.function].file;
    location.wrappers = location.wrappers == location.count;
    location.first = profile->chains.count;
    location.count = 1;
    array_push(&profile->chains, profile_frame(profile, &frame));
    array_push(&profile->locations, location);
    return profile->locations.count - 1;
}

struct rebuild {
    struct profile *profile;
    struct tree tree;
    bool *has_jumps; /* By the caller's location. */
};

/* A jump to another piece of the same function, such as "f.cold", is no call. */
static uint32_t add_jumps(struct rebuild *rebuild, uint32_t node, uint32_t caller, uint32_t callee)
{
    const struct profile *profile = rebuild->profile;
    const struct tail_call *all = profile->tail_calls.items;
    for (uint32_t id = rebuild->has_jumps[caller] ? idmap_get(&profile->tail_call_ids, caller, callee) : 0;
         id; id = all[id].next) {
        uint32_t next = all[id].next ? all[all[id].next].jump : callee;
        if (function_at(profile, all[id].jump) != function_at(profile, next))
            node = tree_append(&rebuild->tree, node, all[id].jump);
    }
    return node;
}

void restore_calls(struct profile *profile)
{
    if (!profile->tail_call_ids.count)
        return;
    struct rebuild rebuild = { profile, .has_jumps = xcalloc(profile->locations.count, sizeof(bool)) };
    array_each(call, &profile->tail_calls) {
        rebuild.has_jumps[call->caller] = true;
        if (call->jump && !call->is_exact)
            call->jump = whole_function(profile, call->jump);
    }
    tree_init(&rebuild.tree);
    const struct tree_node *nodes = profile->nodes.nodes.items;
    size_t count = profile->nodes.nodes.count;
    uint32_t *moved = xcalloc(count, sizeof *moved);
    for (size_t id = 1; id < count; id++) {
        uint32_t parent = nodes[id].parent, key = nodes[id].key;
        moved[id] =
            tree_append(&rebuild.tree, add_jumps(&rebuild, moved[parent], nodes[parent].key, key), key);
    }
    for (size_t id = 1; id < count; id++)
        moved[id] = add_jumps(&rebuild, moved[id], nodes[id].key, 0);
    profile_replace_nodes(profile, &rebuild.tree, moved);
    free(moved);
    free(rebuild.has_jumps);
}
