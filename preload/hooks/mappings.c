/* mappings.c: memory that the program takes from the kernel itself. Every call is recorded, also when
 * sampling. What the allocator maps is left out, because its blocks are counted already. */
#include "preload/hooks/mappings.h"

#include "preload/heap/heap.h"
#include "preload/next.h"
#include "preload/rebind/rebind.h"
#include "preload/runtimes/runtimes.h"

#include <errno.h>
#include <stdarg.h>

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

static void before_end(void);

/* The allocator also maps from its own threads, and in calls that sampling passes over. glibc's passes no
 * hook. */
#define IS_PROGRAMS_CALL() (heap_frees_are_watched() && !rebind_is_allocator(__builtin_return_address(0)))

/* Makes the call as the program did. Another library's mmap() may well use syscall(), which is the same call.
 */
#define PASS_ON(is_raw, name, ...)                                                                      \
    ({                                                                                                  \
        inside_enter(INSIDE_ALLOCATOR);                                                                 \
        long result_ = (is_raw) ? next.syscall(SYS_##name, __VA_ARGS__) : (long)next.name(__VA_ARGS__); \
        inside_leave(INSIDE_PROGRAM);                                                                   \
        result_;                                                                                        \
    })

static void send_with_stack(enum event_kind kind, const void *start, size_t size, struct unwind_caller caller)
{
    inside_enter(INSIDE_US);
    heap_send_with_stack(kind | event_space_bits(SPACE_MAPPED), start, size, caller);
    inside_leave(INSIDE_PROGRAM);
}

static void send_range(enum event_kind kind, const void *start, size_t size)
{
    inside_enter(INSIDE_US);
    heap_send(kind | event_space_bits(SPACE_MAPPED), start, size);
    inside_leave(INSIDE_PROGRAM);
}

static size_t whole_pages(size_t size)
{
    size_t page = getpagesize();
    return (size + page - 1) & -page;
}

static void send_change(enum range_change change, const char *start, size_t size)
{
    if (change != RANGE_OPENED && change != RANGE_SHARED && change != RANGE_MOVING && !process.before_end)
        process.before_end = before_end;
    send_range(EVENT_COMMIT, (const void *)((uintptr_t)start + change), whole_pages(size));
}

/* Otherwise the call fails, and changes nothing. */
static bool is_range(const void *start, size_t size)
{
    return whole_pages((uintptr_t)start) == (uintptr_t)start && size >> 56 == 0;
}

static void *map(bool is_raw, void *wanted, size_t size, int protection, int flags, int fd, off_t offset,
                 struct unwind_caller caller)
{
    void *start =
        (void *)PASS_ON(is_raw, mmap, wanted, size, (long)protection, (long)flags, (long)fd, offset);
    if (start == MAP_FAILED)
        return start;
    bool is_reserved = flags & MAP_ANONYMOUS && protection == PROT_NONE;
    if (flags & MAP_FIXED && is_reserved && !heap_is_watched())
        send_change(RANGE_REMOVED, start, size);
    else if (flags & MAP_FIXED)
        send_range(EVENT_UNMAP, start, whole_pages(size));
    if (flags & MAP_ANONYMOUS && heap_is_watched())
        send_with_stack(is_reserved ? EVENT_RESERVE : EVENT_ALLOCATE, start, size, caller);
    if (flags & MAP_ANONYMOUS && flags & MAP_SHARED)
        send_change(RANGE_SHARED, start, size);
    return start;
}

static int unmap(bool is_raw, void *start, size_t size)
{
    if (is_range(start, size))
        send_range(EVENT_UNMAP, start, whole_pages(size));
    return (int)PASS_ON(is_raw, munmap, start, size);
}

/* Runtimes reserve far more address space than they use, so it counts only while it can be used. */
static int protect(bool is_raw, void *start, size_t size, int protection)
{
    enum { GUARD_BYTES = 64 << 10 }; /* Not worth asking the kernel about. */
    int result = (int)PASS_ON(is_raw, mprotect, start, size, (long)protection);
    if (result == 0 && (protection == PROT_NONE ? size > GUARD_BYTES : heap_is_watched()))
        send_change(protection == PROT_NONE ? RANGE_CLOSED : RANGE_OPENED, start, size);
    return result;
}

static int advise(bool is_raw, void *start, size_t size, int advice)
{
    int result = (int)PASS_ON(is_raw, madvise, start, size, (long)advice);
    bool empties = advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_REMOVE;
    /* ENOMEM says that the range has holes. The rest of it has taken the advice. */
    if ((empties || advice == MADV_FREE) && (result == 0 || errno == ENOMEM) && is_range(start, size))
        send_change(advice == MADV_REMOVE ? RANGE_REMOVED
                    : empties             ? RANGE_EMPTIED
                                          : RANGE_OFFERED,
                    start, size);
    return result;
}

static void *remap(bool is_raw, void *old, size_t old_size, size_t size, int flags, void *wanted,
                   struct unwind_caller caller)
{
    bool leaves = !(flags & MREMAP_DONTUNMAP) && is_range(old, old_size);
    if (leaves)
        send_change(RANGE_MOVING, old, old_size);
    void *start = (void *)PASS_ON(is_raw, mremap, old, old_size, size, (long)flags, wanted);
    if (start == MAP_FAILED) {
        if (leaves)
            send_range(EVENT_RESIZE_FAILED, old, 0);
        return start;
    }
    if (!leaves)
        send_change(RANGE_MOVED_OUT, old, old_size);
    if (heap_is_watched())
        send_with_stack(EVENT_REMAP, start, size, caller);
    else
        send_range(EVENT_UNMAP, start, whole_pages(size));
    return start;
}

static bool starts_runtimes_heap(const void *caller)
{
    const struct language_hooks *runtime = runtime_at((uintptr_t)caller);
    return runtime && runtime->before_mapping();
}

/* It may be a jitdump file, or a second copy of a module's code. The collector must find those while the
 * process is still there. */
static __attribute__((noinline)) void *map_code(void *wanted, size_t size, int protection, int flags, int fd,
                                                off_t offset)
{
    process_modes();
    void *start = heap_frees_are_watched()
                      ? map(false, wanted, size, protection, flags, fd, offset, (struct unwind_caller){ 0 })
                      : next.mmap(wanted, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && process.shared && !session.is_confined &&
        !atomic_exchange(&process.shared->has_mapped_code, true))
        arena_wake_collector(session.arena);
    return start;
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (unlikely(protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
        return map_code(wanted, size, protection, flags, fd, offset);
    if (!IS_PROGRAMS_CALL() || starts_runtimes_heap(__builtin_return_address(0)))
        return next.mmap(wanted, size, protection, flags, fd, offset);
    return map(false, wanted, size, protection, flags, fd, offset, UNWIND_CALLER());
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
    return IS_PROGRAMS_CALL() ? unmap(false, start, size) : next.munmap(start, size);
}

EXPORT int mprotect(void *start, size_t size, int protection)
{
    return IS_PROGRAMS_CALL() ? protect(false, start, size, protection)
                              : next.mprotect(start, size, protection);
}

EXPORT int madvise(void *start, size_t size, int advice)
{
    return IS_PROGRAMS_CALL() ? advise(false, start, size, advice) : next.madvise(start, size, advice);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!IS_PROGRAMS_CALL())
        return next.mremap(old, old_size, size, flags, wanted);
    return remap(false, old, old_size, size, flags, wanted, UNWIND_CALLER());
}

/* Does not start the library: allocators make such calls while they start. */
long mappings_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!process.modes || !IS_PROGRAMS_CALL())
        return next.syscall(number, a, b, c, d, e, f);
    switch (number) {
    case SYS_mmap:
        return (long)map(true, (void *)a, b, (int)c, (int)d, (int)e, f, UNWIND_CALLER());
    case SYS_munmap:
        return unmap(true, (void *)a, b);
    case SYS_mprotect:
        return protect(true, (void *)a, b, (int)c);
    case SYS_madvise:
        return advise(true, (void *)a, b, (int)c);
    default:
        return (long)remap(true, (void *)a, b, c, (int)d, (void *)e, UNWIND_CALLER());
    }
}

static void await_collector(void)
{
    enum { NAPS = 100 };
    struct ring_writer *writer = &local.thread->hooks.writer;
    uint64_t tail, end = writer->position;
    for (int nap = 0; nap < NAPS && (tail = atomic_load(&writer->ring->tail)) < end &&
                      !session.arena->is_stalled && emit_collector_lives();
         nap++) {
        arena_wake_collector(session.arena);
        ring_wait(writer, tail, 20 * MILLISECOND);
    }
}

/* Lets the collector see which of the pages that the program gave back are in use again. */
static void before_end(void)
{
    if (!heap_frees_are_watched() || !local.thread)
        return;
    send_change(RANGE_LAST_LOOK, NULL, 0);
    await_collector();
}

static void send_break(char *old, intptr_t change, struct unwind_caller caller)
{
    if (change > 0 && heap_is_watched())
        send_with_stack(EVENT_ALLOCATE, old, change, caller);
    else if (change < 0)
        send_range(EVENT_UNMAP, old + change, -change);
}

EXPORT void *sbrk(intptr_t change)
{
    if (!IS_PROGRAMS_CALL())
        return next.sbrk(change);
    void *old = next.sbrk(change);
    if (old != (void *)-1)
        send_break(old, change, UNWIND_CALLER());
    return old;
}

EXPORT int brk(void *end)
{
    if (!IS_PROGRAMS_CALL())
        return next.brk(end);
    char *old = next.sbrk(0);
    int result = next.brk(end);
    send_break(old, (char *)next.sbrk(0) - old, UNWIND_CALLER());
    return result;
}
