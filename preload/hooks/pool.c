/* pool.c: the calls of ringprof.h through which a pool allocator reports its blocks. */
#include "preload/heap/heap.h"

EXPORT void ringprof_v1_pool_alloc(void *block, size_t size)
{
    if (heap_is_watched() && block && !sampling_passes_over(size))
        heap_allocated(block, size, SPACE_POOL, UNWIND_CALLER());
}

EXPORT void ringprof_v1_pool_free(void *block)
{
    if (heap_frees_are_watched() && heap_may_hold(block, SPACE_POOL))
        heap_freeing(block, SPACE_POOL);
}
