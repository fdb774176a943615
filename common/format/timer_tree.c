#include "common/format/timer_tree.h"

uint32_t timer_tree_enter(struct timer_tree *tree, uint32_t place, uint32_t name)
{
    array_extend(&tree->places, 1);
    const struct timer_place *places = tree->places.items;
    bool is_repeat = false;
    for (uint32_t above = place; above && !is_repeat; above = places[above].parent)
        is_repeat = places[above].name == name;
    if (is_repeat && places[place].is_repeat)
        place = places[place].parent;
    if ((place && places[place].name == name) || places[place].depth == TIMER_MAX_DEPTH)
        return place;

    uint32_t *child = idmap_at(&tree->children, place, name);
    if (!*child) {
        *child = tree->places.count;
        array_push(&tree->places, (struct timer_place){ place, name, places[place].depth + 1, is_repeat });
    }
    return *child;
}

void timer_tree_free(struct timer_tree *tree)
{
    array_free(&tree->places);
    idmap_free(&tree->children);
}
