/* malloc.c: the C allocator's entry points. Each passes its call on to the program's own allocator. */
#include "preload/heap.h"
#include "preload/next.h"

#include <errno.h>

void heap_count_loss(size_t bytes, size_t calls)
{
    if (!process.shared)
        return;
    struct shared_losses *lost = &process.shared->lost;
    atomic_fetch_add(&lost->events, 1);
    atomic_fetch_add(&lost->bytes, bytes);
    atomic_fetch_add(&lost->calls, calls);
}

/* Whether this is the call through which operator new gets its block, which that hook records itself. */
static inline bool serves_new(size_t size, size_t alignment)
{
    if (likely(!local.new_size) || size + 1 - local.new_size > alignment)
        return false;
    local.new_size = 0;
    return true;
}

#define ALLOCATE(size, alignment, call)                    \
    if (!heap_is_watched() || serves_new(size, alignment)) \
        return (call);                                     \
    guest_enter(INSIDE_ALLOCATOR);                         \
    return heap_allocated((call), size, UNWIND_CALLER())

EXPORT void *malloc(size_t size)
{
    ALLOCATE(size, 1, next.malloc(size));
}

EXPORT void *calloc(size_t count, size_t size)
{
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
    if (!heap_is_watched() || serves_new(size, alignment))
        return next.posix_memalign(block, alignment, size);
    guest_enter(INSIDE_ALLOCATOR);
    int failure = next.posix_memalign(block, alignment, size);
    heap_allocated(failure ? NULL : *block, size, UNWIND_CALLER());
    return failure;
}

static inline __attribute__((always_inline)) void *resize(void *block, size_t size,
                                                          struct unwind_caller caller)
{
    if (!heap_is_watched())
        return next.realloc(block, size);
    if (block)
        heap_freeing(block);
    guest_enter(INSIDE_ALLOCATOR);
    void *moved = next.realloc(block, size);
    if (unlikely(!moved && block && size)) {
        guest_enter(INSIDE_US);
        heap_send_address(EVENT_RESIZE_FAILED, block);
    }
    return heap_allocated(moved, size, caller);
}

EXPORT void *realloc(void *block, size_t size)
{
    return resize(block, size, UNWIND_CALLER());
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return resize(block, bytes, UNWIND_CALLER());
    errno = ENOMEM;
    return NULL;
}

EXPORT void free(void *block)
{
    if (heap_is_watched() && block && likely(block != local.deleting))
        heap_freeing(block);
    next.free(block);
}
