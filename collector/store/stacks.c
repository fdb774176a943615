#include "collector/store/stacks.h"

#include "collector/store/modules.h"
#include "common/protocol/events.h"

struct stacks stacks;

static ARRAY(uint32_t) unused;
static ARRAY(bool) is_kept;

/* In the map of children, a key is a frame of a module, or else a location. */
#define ADDRESS_MASK ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1)

void stacks_start(void)
{
    array_extend(&stacks.nodes, 1);
    array_extend(&stacks.locations, 1);
}

uint32_t stack_find_location(uint32_t module, uint64_t address)
{
    uint32_t *id = idmap_at(&stacks.location_ids, module, address);
    if (!*id) {
        *id = stacks.locations.count;
        array_push(&stacks.locations, (struct location){ .address = address, .module = module });
    }
    return *id;
}

/* A runtime's frame is a hash. Its location gets a small address, which takes less room in a file. */
uint32_t stack_locate_frame(uint64_t frame)
{
    static struct idmap lines;
    if (!frame_is_of_runtime(frame))
        return stack_find_location(module_of_number(frame >> FRAME_MODULE_SHIFT), frame & ADDRESS_MASK);
    uint32_t *id = idmap_at(&lines, 0, frame);
    if (!*id) {
        *id = stacks.locations.count;
        array_push(&stacks.locations,
                   (struct location){ .address = lines.count, .module = module_of_scripts() });
    }
    return *id;
}

static uint32_t new_node(uint32_t parent, uint32_t location)
{
    uint32_t id = unused.count ? unused.items[--unused.count] : stacks.nodes.count;
    array_extend(&stacks.nodes, id + 1);
    stacks.nodes.items[id] = (struct node){ .parent = parent, .location = location };
    return id;
}

uint32_t stack_add_location(uint32_t stack, uint32_t location)
{
    uint32_t *child = idmap_at(&stacks.children, stack, location);
    return *child ? *child : (*child = new_node(stack, location));
}

uint32_t stack_add_marker(uint32_t stack, enum marker marker)
{
    return stack_add_location(stack, stack_find_location(0, marker));
}

bool frame_is_ours(uint64_t frame)
{
    return frame >> FRAME_MODULE_SHIFT && !frame_is_of_runtime(frame) &&
           module_get(module_of_number(frame >> FRAME_MODULE_SHIFT))->is_ours;
}

uint32_t stack_search_frame(uint32_t stack, uint64_t frame, struct jit_owner *owner)
{
    if (frame == FRAME_ELIDED || frame == FRAME_GIL)
        return stack_add_marker(stack, frame == FRAME_GIL ? MARKER_GIL : MARKER_ELIDED);
    if (!(frame >> FRAME_MODULE_SHIFT)) {
        if (!owner->module)
            owner->module = module_add_jit(owner->pid);
        return stack_add_location(stack, stack_find_location(owner->module, frame));
    }
    struct node *node = &stacks.nodes.items[stack];
    if (!node->is_indexed && node->recent_frame) {
        node->is_indexed = true;
        if (node->recent_child != stack)
            *idmap_at(&stacks.children, stack, node->recent_frame) = node->recent_child;
    }
    bool is_indexed = node->is_indexed;
    uint32_t child = is_indexed ? idmap_get(&stacks.children, stack, frame) : 0;
    if (!child && frame_is_ours(frame)) {
        child = stack;
    } else if (!child) {
        child = new_node(stack, stack_locate_frame(frame));
        if (is_indexed)
            *idmap_at(&stacks.children, stack, frame) = child;
    }
    stacks.nodes.items[stack].recent_frame = frame;
    return stacks.nodes.items[stack].recent_child = child;
}

void stack_keep(uint32_t stack)
{
    array_extend(&is_kept, stacks.nodes.count);
    for (; !is_kept.items[stack]; stack = stacks.nodes.items[stack].parent)
        is_kept.items[stack] = true;
}

void stacks_prune(void)
{
    stack_keep(0);
    struct idmap all = stacks.children;
    stacks.children = (struct idmap){ 0 };
    for (const struct idmap_entry *entry = all.entries; entry && entry < all.entries + all.capacity; entry++)
        if (entry->id && is_kept.items[entry->id])
            *idmap_at(&stacks.children, entry->scope, entry->key) = entry->id;
    idmap_free(&all);

    array_each(node, &stacks.nodes)
        if (!is_kept.items[node->recent_child])
            node->recent_frame = 0;
    unused.count = 0;
    for (uint32_t id = stacks.nodes.count; id--;) {
        if (!is_kept.items[id])
            array_push(&unused, id);
        is_kept.items[id] = false;
    }
}
