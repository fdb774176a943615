#include "collector/analyses/heap/live.h"

__typeof__(lives) lives;

void live_observe(const struct thread *thread, uint32_t cell, bool is_freed, uint64_t address, uint64_t size,
                  uint64_t weight)
{
    static const uint8_t kinds[SPACE_COUNT][2] = {
        [SPACE_HEAP] = { RINGPROF_EVENT_ALLOC, RINGPROF_EVENT_FREE },
        [SPACE_MAPPED] = { RINGPROF_EVENT_MAP, RINGPROF_EVENT_UNMAP },
        [SPACE_POOL] = { RINGPROF_EVENT_POOL_ALLOC, RINGPROF_EVENT_POOL_FREE },
    };
    observer(kinds[cells.items[cell].space][is_freed], thread, cells.items[cell].node, address, size, weight);
}
