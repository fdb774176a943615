#include "collector/analyses/footprint/growth.h"

#include <sys/param.h>

enum {
    SMALL_BLOCK = 8192, /* Its page has the allocator's own words, or its neighbours. */
    MOST_UNTOUCHED = 4, /* Large new blocks that are so many times the growth do not say which was touched. */
};

/* In the order in which they are served. */
enum claim { CLAIM_SMALL, CLAIM_GROWING, CLAIM_LARGE, CLAIM_COUNT };

struct claimant {
    size_t part;
    int64_t room;
    enum claim claim;
};

typedef ARRAY(struct claimant) claimants;

static claimants find_claimants(struct snapshot *snapshot, struct process *process, bool is_at_peak)
{
    claimants found = { 0 };
    const struct part **known = snapshot_index(snapshot);
    ARRAY(struct part) added = { 0 };
    array_each(thread, &process->threads)
        each_live_cell(id, *thread) {
            const struct live *live = &lives.items[*id];
            struct part part = known[*id] ? *known[*id] : (struct part){ .cell = *id };
            int64_t level = (int64_t)recording_clamp(
                is_at_peak ? (uint64_t)bytes_at_peak(heap_of(process), *id) : live->bytes);
            bool is_small = live->blocks ? live->bytes / live->blocks <= SMALL_BLOCK : level <= SMALL_BLOCK;
            int64_t room =
                level - (part.growth > 0 && !is_small ? part.bytes : MAX(part.live_bytes, part.bytes));
            if (room <= 0 || cells.items[*id].space == SPACE_POOL)
                continue;
            size_t place = known[*id] ? (size_t)(known[*id] - snapshot->parts.items)
                                      : snapshot->parts.count + added.count;
            if (!known[*id])
                array_push(&added, part);
            array_push(&found, (struct claimant){ place, room,
                                                  is_small          ? CLAIM_SMALL
                                                  : part.growth > 0 ? CLAIM_GROWING
                                                                    : CLAIM_LARGE });
        }
    free(known);
    array_each(part, &added)
        array_push(&snapshot->parts, *part);
    array_free(&added);
    return found;
}

/* A block that was being filled most likely went on. */
static int64_t serve(struct snapshot *snapshot, const claimants *all, enum claim claim, int64_t bytes)
{
    double rooms = 0, growth = 0;
    array_each(one, all) {
        rooms += one->claim == claim ? (double)one->room : 0;
        growth += one->claim == claim ? (double)snapshot->parts.items[one->part].growth : 0;
    }
    if (!rooms || (claim == CLAIM_LARGE && rooms > MOST_UNTOUCHED * (double)bytes))
        return 0;
    int64_t given = 0;
    array_each(one, all) {
        struct part *part = &snapshot->parts.items[one->part];
        double share = claim == CLAIM_GROWING && rooms > (double)bytes ? (double)part->growth / growth
                                                                       : (double)one->room / rooms;
        int64_t more = one->claim == claim ? MIN(one->room, (int64_t)((double)bytes * share)) : 0;
        part->bytes += more;
        given += more;
    }
    return given;
}

void growth_add(struct snapshot *snapshot, struct process *process, int64_t bytes, bool is_at_peak)
{
    if (bytes <= 0)
        return;
    claimants all = find_claimants(snapshot, process, is_at_peak);
    for (int claim = 0; claim < CLAIM_COUNT && bytes > 0; claim++)
        bytes -= serve(snapshot, &all, claim, bytes);
    snapshot_mark(snapshot, process, MARKER_UNMEASURED, MAX(bytes, 0));
    array_free(&all);
}
