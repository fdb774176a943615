#include "collector/analyses/heap/live.h"

#include "collector/system/workers.h"

__typeof__(lives) lives;

void live_extend(uint32_t id)
{
    workers_await();
    array_extend(&lives, id + 1024);
}

void live_begin_tallies(struct heap_space *space, uint32_t id)
{
    struct live *live = &lives.items[id];
    live->is_touched = true;
    array_push(&space->touched, (struct touched){ live->bytes, live->blocks, id });
}

void live_store(struct heap *heap)
{
    for (struct heap_space *space = heap->spaces; space < heap->spaces + SPACE_COUNT; space++) {
        array_each(before, &space->touched) {
            struct live *live = &lives.items[before->cell];
            uint64_t *values = cell_touch(before->cell)->values;
            values[COLUMN_BYTES] += live->allocated_bytes;
            values[COLUMN_CALLS] += live->calls;
            values[COLUMN_TEMPORARY] += live->temporary;
            values[COLUMN_LIVE] += live->bytes - before->bytes;
            values[COLUMN_LIVE_BLOCKS] += live->blocks - before->blocks;
            live->allocated_bytes = live->calls = live->temporary = live->is_touched = 0;
        }
        array_free(&space->touched);
    }
}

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
