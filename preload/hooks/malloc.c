/* malloc.c: the C allocator's entry points. Each passes its call on to the program's own allocator. */
#include "preload/heap/calls.h"
#include "preload/musl.h"
#include "preload/next.h"
#include "preload/unwind/loader.h"

#include <gnu/libc-version.h>

/* The alignment is 0 for a block that is zeroed already, or has whole pages. */
#define ALLOCATE(size, alignment, call)                            \
    if (is_passed_over(size, alignment))                           \
        return (call);                                             \
    inside_enter(INSIDE_ALLOCATOR);                                \
    void *made = (alignment) ? stale_wiped((call), size) : (call); \
    return heap_allocated(made, size, SPACE_HEAP, UNWIND_CALLER())

/* malloc() and free() jump to these, so that a call that is passed over sets up no frame at all. */
static __attribute__((noinline)) void *malloc_recorded(size_t size)
{
    inside_enter(INSIDE_ALLOCATOR);
    void *block = next.malloc(size);
    if (likely(heap_allocated_quickly(block, size, SPACE_HEAP, UNWIND_CALLER()))) {
        inside_leave(INSIDE_PROGRAM);
        return block;
    }
    struct unwind_caller caller = UNWIND_CALLER(); /* Again, so that it need not be kept in registers. */
    block = heap_allocated_slowly((void *)local.recent_block, local.recent_size, SPACE_HEAP, caller.pc,
                                  caller.sp, caller.fp);
    inside_leave(INSIDE_PROGRAM);
    return block;
}

static __attribute__((noinline)) void *malloc_slowly(size_t size)
{
    ALLOCATE(size, 1, next.malloc(size));
}

static __attribute__((noinline)) void free_slowly(void *block)
{
    /* The threads that libc starts for its timers and queues pass no hook but this one. */
    if (unlikely(!local.thread) && process_modes() && !local.inside)
        session_adopt_thread();
    if (heap_frees_are_watched() && heap_may_hold(block, SPACE_HEAP) && likely(block != local.deleting))
        heap_freeing(block, SPACE_HEAP);
    next.free(block);
}

EXPORT void *malloc(size_t size)
{
    const _Atomic uint32_t *modes = process.modes;
    if (unlikely(!modes))
        return malloc_slowly(size);
    uint32_t now = atomic_load_explicit(modes, memory_order_relaxed);
    if (!(now & MODE_ALLOCATIONS))
        return next.malloc(size);
    if (unlikely(local.inside | local.new_size))
        return local.inside || serves_new(size, 1) ? next.malloc(size) : malloc_slowly(size);
    if (sampling_passes_over(size))
        return next.malloc(size);
    return unlikely(now & (MODE_UNSURE | MODE_LEAKS)) ? malloc_slowly(size) : malloc_recorded(size);
}

ALWAYS_INLINE bool has_seen_to_free(void *block, uint32_t modes)
{
    if (!(modes & (MODE_ALLOCATIONS | MODE_FREES)))
        return local.thread || !modes;
    if (session.settings.sample_bytes)
        return likely(!heap_may_hold(block, SPACE_HEAP));
    if (unlikely(!block) || block == local.deleting || unlikely(local.inside))
        return true;
    return likely(!(modes & MODE_UNSURE)) && likely(heap_freeing_quickly(block, SPACE_HEAP));
}

EXPORT void free(void *block)
{
    const _Atomic uint32_t *modes = process.modes;
    if (likely(modes && has_seen_to_free(block, atomic_load_explicit(modes, memory_order_relaxed))))
        next.free(block);
    else
        free_slowly(block);
}

#if !__GLIBC_PREREQ(2, 34)
static __attribute__((noinline)) bool is_in_libdl(void *code)
{
    struct dl_find_object caller, libdl, libc;
    return loader_find((uintptr_t)code, &caller) == LOADER_FOUND &&
           loader_find((uintptr_t)dlerror, &libdl) == LOADER_FOUND &&
           loader_find((uintptr_t)gnu_get_libc_version(), &libc) == LOADER_FOUND &&
           caller.dlfo_link_map == libdl.dlfo_link_map && libdl.dlfo_link_map != libc.dlfo_link_map;
}
#endif

EXPORT void *calloc(size_t count, size_t size)
{
#if !__GLIBC_PREREQ(2, 34)
    /* Where glibc has a libdl, the first dlsym() asks for a block that it can do without. If a sanitizer made
     * that call, we cannot start yet: its strcmp() and the like do not work until it has found glibc's. */
    if (unlikely(!process.modes) && !musl_is_host() && is_in_libdl(__builtin_return_address(0)))
        return NULL;
#endif
    ALLOCATE(count * size, 0, next.calloc(count, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(size, alignment, next.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(size, alignment, next.memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
    ALLOCATE(size, 0, next.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
    ALLOCATE(size, 0, next.pvalloc(size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (is_passed_over(size, alignment))
        return next.posix_memalign(block, alignment, size);
    inside_enter(INSIDE_ALLOCATOR);
    int failure = next.posix_memalign(block, alignment, size);
    heap_allocated(failure ? NULL : stale_wiped(*block, size), size, SPACE_HEAP, UNWIND_CALLER());
    return failure;
}

__attribute__((noinline)) void take_back_free(void *block)
{
    inside_enter(INSIDE_US);
    if (!session.settings.sample_bytes || sampling_remember(block, SPACE_HEAP))
        heap_send(EVENT_RESIZE_FAILED, block, 0);
    inside_leave(INSIDE_PROGRAM);
}

EXPORT void *realloc(void *block, size_t size)
{
    REALLOCATE(block, size,
               stale_is_wiped() && local.inside == INSIDE_ALLOCATOR ? stale_reallocate(block, size)
                                                                    : next.realloc(block, size));
}

/* A scan for leaks must then look past the size that was asked for. */
EXPORT size_t malloc_usable_size(void *block)
{
    if (unlikely(!next.malloc_usable_size))
        next_resolve();
    if (stale_is_wiped() && !local.inside && process.shared && process_modes())
        process.shared->scan.uses_slack = true;
    return next.malloc_usable_size(block);
}
