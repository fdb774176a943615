#include "collector/store/stacks.h"

#include "collector/store/generated.h"
#include "collector/store/modules.h"
#include "common/protocol/events.h"

struct stacks stacks;

static ARRAY(uint32_t) unused;
static ARRAY(bool) is_kept;

enum { MOST_LISTED = 4 };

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

static struct idmap *children_of(uint32_t stack)
{
    return &stacks.children[stack % COUNT_OF(stacks.children)];
}

/* A listed child that is found goes to the head of the list. */
static uint32_t find_child(uint32_t stack, uint64_t key)
{
    struct node *nodes = stacks.nodes.items, *parent = &nodes[stack];
    uint32_t *link = &parent->first_child;
    while (*link && nodes[*link].key != key)
        link = &nodes[*link].next_sibling;
    uint32_t child = *link;
    if (child) {
        *link = nodes[child].next_sibling;
        nodes[child].next_sibling = parent->first_child;
        return parent->first_child = child;
    }
    return parent->listed > MOST_LISTED ? idmap_get(children_of(stack), stack, key) : 0;
}

static void link_child(uint32_t child)
{
    struct node *node = &stacks.nodes.items[child], *parent = &stacks.nodes.items[node->parent];
    if (parent->listed < MOST_LISTED) {
        node->next_sibling = parent->first_child;
        parent->first_child = child;
    } else {
        *idmap_at(children_of(node->parent), node->parent, node->key) = child;
    }
    parent->listed += parent->listed <= MOST_LISTED;
}

static uint32_t new_node(uint32_t parent, uint64_t key, uint32_t location)
{
    uint32_t id = unused.count ? unused.items[--unused.count] : stacks.nodes.count;
    array_extend(&stacks.nodes, id + 1);
    stacks.nodes.items[id] = (struct node){ .key = key, .parent = parent, .location = location };
    link_child(id);
    return id;
}

uint32_t stack_add_location(uint32_t stack, uint32_t location)
{
    return find_child(stack, location) ?: new_node(stack, location, location);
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
    if (frame == FRAME_REGION || frame == FRAME_BARRIER)
        return stack_add_marker(stack, frame == FRAME_REGION ? MARKER_REGION : MARKER_BARRIER);
    if (!(frame >> FRAME_MODULE_SHIFT))
        return stack_add_location(stack, generated_locate(owner, frame));
    uint32_t child = find_child(stack, frame);
    return child ? child : frame_is_ours(frame) ? stack : new_node(stack, frame, stack_locate_frame(frame));
}

void stack_renew(uint32_t *nodes, uint32_t depth, struct jit_owner *owner)
{
    for (uint32_t i = 1, before = nodes[0]; i <= depth; i++) {
        uint32_t old = nodes[i], parent = nodes[i - 1];
        struct node node = stacks.nodes.items[old];
        const struct location *location = &stacks.locations.items[node.location];
        if (old == before)
            nodes[i] = parent;
        else if (location->module && location->module == owner->module)
            nodes[i] = stack_search_frame(parent, symbol_jit_address(location->address), owner);
        else if (node.parent != parent)
            nodes[i] = find_child(parent, node.key) ?: new_node(parent, node.key, node.location);
        before = old;
    }
}

void stack_keep(uint32_t stack)
{
    array_extend(&is_kept, stacks.nodes.count);
    for (; !is_kept.items[stack]; stack = stacks.nodes.items[stack].parent)
        is_kept.items[stack] = true;
}

static void forget_unkept(void)
{
    for (uint32_t i = 0; i < COUNT_OF(stacks.children); i++)
        idmap_free(&stacks.children[i]);
    array_each(node, &stacks.nodes)
        node->first_child = node->next_sibling = node->listed = 0;
    for (uint32_t id = 1; id < stacks.nodes.count; id++)
        if (is_kept.items[id])
            link_child(id);
    unused.count = 0;
    for (uint32_t id = stacks.nodes.count; id--;)
        if (!is_kept.items[id])
            array_push(&unused, id);
}

void stacks_prune(void)
{
    stack_keep(0);
    size_t kept = 0;
    array_each(one, &is_kept)
        kept += *one;
    if (stacks.nodes.count - unused.count > kept + kept / 8)
        forget_unkept();
    memset(is_kept.items, 0, is_kept.count);
}
