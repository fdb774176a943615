#include "report/exports/paths.h"

static size_t size_of(const struct paths *paths)
{
    return paths->steps.count ? paths->steps.items[paths->steps.count - 1].size : 0;
}

/* A path that has its innermost frame first grows down from the end of the buffer. */
static void make_room(struct paths *paths, size_t needed)
{
    size_t size = size_of(paths), old_capacity = paths->capacity;
    paths->bytes = array_grow(paths->bytes, &paths->capacity, needed, 1);
    if (paths->innermost_first && paths->capacity != old_capacity)
        memmove(paths->bytes + paths->capacity - size, paths->bytes + old_capacity - size, size);
}

struct bytes paths_spell(struct paths *paths, uint32_t node)
{
    const struct stack_node *nodes = paths->stacks->nodes.items;
    uint32_t shared = 0;
    for (; paths->steps.count; paths->steps.count--) {
        uint32_t last = paths->steps.items[paths->steps.count - 1].node;
        if (last <= node && node < nodes[last].end) {
            shared = last;
            break;
        }
    }
    for (paths->fresh.count = 0; node != shared; node = nodes[node].parent)
        array_push(&paths->fresh, node);

    size_t size = size_of(paths);
    make_room(paths, size + (paths->fresh.count + 1) * PATH_STEP_MAX);
    while (paths->fresh.count) {
        node = paths->fresh.items[--paths->fresh.count];
        char step[2 * PATH_STEP_MAX] = "";
        char *end = paths->innermost_first ? paths->bytes + paths->capacity - size : step + PATH_STEP_MAX;
        char *start = paths->encode(paths->context, &nodes[node], end);
        if (!paths->innermost_first)
            memcpy(paths->bytes + size, start, PATH_STEP_MAX); /* A fixed size needs no call. */
        size += end - start;
        array_push(&paths->steps, (struct path_step){ node, size });
    }
    return (struct bytes){ paths->bytes + (paths->innermost_first ? paths->capacity - size : 0), size };
}

void paths_free(struct paths *paths)
{
    array_free(&paths->steps);
    array_free(&paths->fresh);
    free(paths->bytes);
}
