#include "report/names/wrappers.h"

#include "report/names/charge.h"

struct wrapped wrappers_find(const struct profile *profile, uint32_t stack)
{
    struct wrapped found = { 0 };
    for (uint32_t id = stack; id; id = profile->nodes.nodes.items[id].parent) {
        const struct location *location = &profile->locations.items[profile->nodes.nodes.items[id].key];
        uint32_t kept = location->count - location->wrappers;
        if (location->wrappers)
            found = (struct wrapped){ id, kept };
        while (kept--) {
            const struct frame *frame = location_frame(profile, location, kept);
            if (!(profile->functions.items[frame->function].origins &
                  (ORIGIN_ALLOCATOR | (frame->inlined ? ORIGIN_HEADER | ORIGIN_STANDARD : 0))))
                return found;
        }
    }
    return found;
}

#define SEVERAL UINT32_MAX

static void meet(uint32_t *only, uint32_t id)
{
    *only = *only && *only != id ? SEVERAL : id;
}

static uint32_t whole_wrapper(const struct profile *profile, const struct location *location)
{
    return location->wrappers && location->wrappers == location->count
               ? location_frame(profile, location, 0)->function
               : 0;
}

void wrappers_spare_cases(struct profile *profile)
{
    struct link {
        uint32_t location, caller, function;
    };
    ARRAY(struct link) links = { 0 };
    const struct tree_node *nodes = profile->nodes.nodes.items;
    struct location *locations = profile->locations.items;
    uint32_t *callers = xcalloc(profile->functions.count, sizeof *callers);
    uint32_t *callees = xcalloc(profile->locations.count, sizeof *callees);
    bool *has_shared_callee = xcalloc(profile->locations.count, sizeof *has_shared_callee);
    for (size_t id = 1; id < profile->nodes.nodes.count; id++) {
        uint32_t function = whole_wrapper(profile, &locations[nodes[id].key]);
        if (!function)
            continue;
        uint32_t caller = nodes[nodes[id].parent].key;
        array_push(&links, (struct link){ nodes[id].key, caller, function });
        meet(&callers[function], caller);
        meet(&callees[caller], function);
    }
    array_each(link, &links)
        has_shared_callee[link->caller] |=
            callers[link->function] == SEVERAL || locations[link->caller].wrappers;
    array_each(link, &links)
        if (callees[link->caller] == SEVERAL && !has_shared_callee[link->caller])
            locations[link->location].wrappers = 0;
    array_free(&links);
    free(callers);
    free(callees);
    free(has_shared_callee);
}
