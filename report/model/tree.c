#include "report/model/tree.h"

void tree_init(struct tree *tree)
{
    *tree = (struct tree){ 0 };
    tree_append(tree, 0, 0);
    array_push(&tree->first_children, 0);
}

void tree_drop_index(struct tree *tree)
{
    array_free(&tree->first_children);
    idmap_free(&tree->later_children);
}

void tree_free(struct tree *tree)
{
    tree_drop_index(tree);
    array_free(&tree->nodes);
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t key)
{
    uint32_t *place = &tree->first_children.items[parent];
    if (*place && tree->nodes.items[*place].key != key)
        place = idmap_at(&tree->later_children, parent, key);
    if (*place)
        return *place;
    uint32_t id = *place = tree_append(tree, parent, key);
    array_push(&tree->first_children, 0);
    return id;
}
