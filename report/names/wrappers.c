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
