#include "report/exports/html/outline.h"

#include "report/exports/html/weights.h"

/* What the id in a node's key is. */
enum kind {
    SHOWN_FRAME,
    SHOWN_FUNCTION,
    UNSEEN_FUNCTION,
    UNSEEN_STACK, /* One of profile.nodes. */
    KIND_COUNT,
};

static uint32_t add(struct outline *outline, uint32_t parent, enum kind kind, uint32_t id)
{
    return tree_child(&outline->tree, parent, id * KIND_COUNT + kind);
}

static uint32_t add_shown(struct outline *outline, uint32_t parent, const struct stack_node *node)
{
    return add(outline, parent, node->frame ? SHOWN_FRAME : SHOWN_FUNCTION, node->frame ?: node->function);
}

static uint32_t add_merged(struct outline *outline, uint32_t parent, enum kind kind)
{
    outline->is_merged = true;
    return add(outline, parent, kind, marker_function(MARKER_MERGED));
}

/* Where one of the stacks' nodes is in the outline, or else its nearest caller. */
struct spot {
    uint32_t node, depth;
    bool is_kept, is_taken;
};

static struct spot *add_heaviest(struct outline *outline, size_t most)
{
    const struct stacks *stacks = outline->stacks;
    struct weights weights = { 0 };
    array_each(node, &stacks->nodes)
        weights.counts[weight_of(node->total)]++;
    int light = weights_heaviest_left_out(&weights, most);
    struct spot *spots = xcalloc(stacks->nodes.count, sizeof *spots);
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        const struct spot *parent = &spots[node->parent];
        bool is_kept = weight_of(node->total) > light;
        spots[id] = (struct spot){ .node = is_kept ? add_shown(outline, parent->node, node) : parent->node,
                                   .depth = parent->depth + 1,
                                   .is_kept = is_kept };
    }
    return spots;
}

/* The frames that are shown are some of the recorded ones, in order. So once as many are left of each, the
 * rest are the same. The result is innermost first. */
static void find_unseen(const struct stacks *stacks, uint32_t recorded, uint32_t surplus, id_list *unseen)
{
    const struct profile *profile = stacks->profile;
    const struct stack_node *shown = &stacks->nodes.items[stacks->node_of[recorded]];
    for (unseen->count = 0; recorded && unseen->count < surplus;
         recorded = profile->nodes.nodes.items[recorded].parent) {
        const struct location *location = &profile->locations.items[profile->nodes.nodes.items[recorded].key];
        for (uint32_t i = location->count; i-- && unseen->count < surplus;) {
            uint32_t function = location_frame(profile, location, i)->function;
            if (function == shown->function)
                shown = &stacks->nodes.items[shown->parent];
            else
                array_push(unseen, function);
        }
    }
}

void outline_make(struct outline *outline, const struct stacks *stacks, size_t most)
{
    const struct profile *profile = stacks->profile;
    size_t count = profile->nodes.nodes.count;
    *outline = (struct outline){ .stacks = stacks, .node_of = xcalloc(count, sizeof(uint32_t)) };
    tree_init(&outline->tree);
    struct spot *spots = add_heaviest(outline, most);
    uint32_t *depths = xcalloc(count, sizeof *depths);
    id_list unseen = { 0 };
    for (uint32_t id = 1; id < count; id++) {
        const struct tree_node *recorded = &profile->nodes.nodes.items[id];
        size_t later = look_ahead(id, count, 2);
        __builtin_prefetch(&depths[profile->nodes.nodes.items[later].parent]);
        __builtin_prefetch(&stacks->nodes.items[stacks->node_of[later]]);
        __builtin_prefetch(&spots[stacks->node_of[later]]);
        depths[id] = depths[recorded->parent] + profile->locations.items[recorded->key].count;
        if (!stacks->node_of[id])
            continue;
        const struct stack_node *shown = &stacks->nodes.items[stacks->node_of[id]];
        struct spot *spot = &spots[stacks->node_of[id]];
        uint32_t node = spot->node;
        if (!spot->is_kept) {
            node = add_shown(outline, add_merged(outline, node, SHOWN_FUNCTION), shown);
        } else if (shown->function != marker_function(MARKER_OTHER)) {
            bool is_hidden = shown->function == marker_function(MARKER_HIDDEN);
            find_unseen(stacks, id, depths[id] - (is_hidden ? 0 : spot->depth), &unseen);
            while (unseen.count)
                node = add(outline, node, UNSEEN_FUNCTION, unseen.items[--unseen.count]);
        }
        /* One recorded stack's loss takes nothing from another's growth. */
        if (stacks->metric->column == COLUMN_LIVE && spot->is_kept && spot->is_taken)
            node = add(outline, node, UNSEEN_STACK, id);
        spot->is_taken = true;
        outline->node_of[id] = node;
    }
    array_free(&unseen);
    free(depths);
    free(spots);
}

void outline_free(struct outline *outline)
{
    tree_free(&outline->tree);
    free(outline->node_of);
}

static uint32_t charged_node(const struct outline *outline, uint32_t node)
{
    while (outline->tree.nodes.items[node].key % KIND_COUNT >= UNSEEN_FUNCTION)
        node = outline->tree.nodes.items[node].parent;
    return node;
}

static uint32_t function_of(const struct outline *outline, uint32_t node)
{
    uint32_t key = outline->tree.nodes.items[node].key, id = key / KIND_COUNT;
    return key % KIND_COUNT == SHOWN_FRAME ? outline->stacks->profile->frames.items[id].function : id;
}

uint32_t outline_keep_callers(struct outline *outline, uint32_t node)
{
    uint32_t charged = charged_node(outline, node), parent = outline->tree.nodes.items[charged].parent;
    if (function_of(outline, parent) == marker_function(MARKER_MERGED))
        return parent;
    return charged == node ? node : add_merged(outline, charged, UNSEEN_FUNCTION);
}

uint32_t outline_keep_function(struct outline *outline, uint32_t node)
{
    return add(outline, outline_keep_nothing(outline, node), SHOWN_FUNCTION,
               function_of(outline, charged_node(outline, node)));
}

uint32_t outline_keep_nothing(struct outline *outline, __attribute__((unused)) uint32_t node)
{
    return add_merged(outline, 0, SHOWN_FUNCTION);
}

/* A line's number, or for what is not shown, -2 less its function's; -1 has none. */
static int32_t key_number(const struct profile *profile, uint32_t key, struct catalog *catalog)
{
    uint32_t id = key / KIND_COUNT;
    switch (key % KIND_COUNT) {
    case SHOWN_FRAME:
        return (int32_t)catalog_line(catalog, profile, &profile->frames.items[id]);
    case SHOWN_FUNCTION:
        return (int32_t)catalog_line(catalog, profile, &(struct frame){ .function = id });
    case UNSEEN_FUNCTION:
        return -2 - (int32_t)catalog_function(catalog, profile, id);
    default:
        return -1;
    }
}

size_t outline_write(const struct outline *outline, uint32_t *places, struct catalog *catalog,
                     struct json *json)
{
    const struct tree_node *nodes = outline->tree.nodes.items;
    size_t count = outline->tree.nodes.count;
    uint32_t *sizes =
        xcalloc(count, sizeof *sizes); /* Of each subtree, and later the next free place in it. */
    for (size_t id = count; --id;)
        sizes[nodes[id].parent] += sizes[id] += places[id] || sizes[id];
    size_t used = sizes[0] + 1;
    struct written {
        uint32_t depth, key;
    } *written = xcalloc(used, sizeof *written);
    places[0] = 0;
    sizes[0] = 1;
    for (size_t id = 1; id < count; id++) {
        if (!sizes[id])
            continue;
        uint32_t parent = nodes[id].parent;
        places[id] = sizes[parent];
        sizes[parent] += sizes[id];
        sizes[id] = places[id] + 1;
        written[places[id]] = (struct written){ written[places[parent]].depth + 1, nodes[id].key };
    }
    json_column(json, "depths", i, used - 1, json_integer(json, NULL, written[i + 1].depth));

    struct idmap numbers = { 0 };
    json_array(json, "keys");
    for (size_t i = 1; i < used; i++) {
        uint32_t *number = idmap_at(&numbers, 0, written[i].key);
        if (!*number) /* Flipping the top bit makes none of them 0. */
            *number = (uint32_t)key_number(outline->stacks->profile, written[i].key, catalog) ^ 1U << 31;
        json_integer(json, NULL, (int32_t)(*number ^ 1U << 31));
    }
    json_array_end(json);
    idmap_free(&numbers);
    free(written);
    free(sizes);
    return used;
}
