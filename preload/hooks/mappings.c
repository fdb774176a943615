/* mappings.c: memory that the program takes from the kernel itself. Every call is recorded, also when
 * sampling. What the allocator maps is left out, because its blocks are counted already. */
#include "preload/heap/heap.h"
#include "preload/next.h"

#include <gnu/libc-version.h>
#include <stdarg.h>

static bool is_within(const struct dl_find_object *module, const void *address)
{
    return address >= module->dlfo_map_start && address < module->dlfo_map_end;
}

/* The allocator also maps from its own threads, and in calls that sampling passes over. glibc's passes no
 * hook: a call that returns there is the last of a destructor or some other function of the program's. */
static bool is_programs_call(const void *return_address)
{
    struct dl_find_object allocator;
    if (!heap_is_watched())
        return false;
    return _dl_find_object((void *)next.malloc, &allocator) != 0 || !is_within(&allocator, return_address) ||
           is_within(&allocator, (void *)gnu_get_libc_version);
}

#define IS_PROGRAMS_CALL() is_programs_call(__builtin_return_address(0))

static void send_with_stack(enum event_kind kind, const void *start, size_t size, struct unwind_caller caller)
{
    guest_enter(INSIDE_US);
    heap_send_with_stack(kind | event_space_bits(SPACE_MAPPED), start, size, caller);
    guest_leave(INSIDE_PROGRAM);
}

static void send_range(enum event_kind kind, const void *start, size_t size)
{
    guest_enter(INSIDE_US);
    heap_send(kind | event_space_bits(SPACE_MAPPED), start, size);
    guest_leave(INSIDE_PROGRAM);
}

static size_t whole_pages(size_t size)
{
    size_t page = getpagesize();
    return (size + page - 1) & -page;
}

/* Otherwise the call fails, and changes nothing. */
static bool is_range(const void *start, size_t size)
{
    return whole_pages((uintptr_t)start) == (uintptr_t)start && whole_pages(size) && size >> 56 == 0;
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!IS_PROGRAMS_CALL())
        return next.mmap(wanted, size, protection, flags, fd, offset);
    void *start = next.mmap(wanted, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && flags & MAP_FIXED)
        send_range(EVENT_UNMAP, start, whole_pages(size));
    if (start != MAP_FAILED && flags & MAP_ANONYMOUS)
        send_with_stack(protection == PROT_NONE ? EVENT_RESERVE : EVENT_ALLOCATE, start, size,
                        UNWIND_CALLER());
    return start;
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
    if (IS_PROGRAMS_CALL() && is_range(start, size))
        send_range(EVENT_UNMAP, start, whole_pages(size));
    return next.munmap(start, size);
}

/* Runtimes reserve far more address space than they use, so it counts only once it can be written. */
EXPORT int mprotect(void *start, size_t size, int protection)
{
    if (!IS_PROGRAMS_CALL() || !(protection & PROT_WRITE))
        return next.mprotect(start, size, protection);
    int result = next.mprotect(start, size, protection);
    if (result == 0)
        send_range(EVENT_COMMIT, start, whole_pages(size));
    return result;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!IS_PROGRAMS_CALL() || !is_range(old, old_size) || flags & MREMAP_DONTUNMAP)
        return next.mremap(old, old_size, size, flags, wanted);

    send_range(EVENT_UNMAP, old, whole_pages(old_size));
    void *start = next.mremap(old, old_size, size, flags, wanted);
    if (start == MAP_FAILED)
        send_range(EVENT_RESIZE_FAILED, old, 0);
    else
        send_with_stack(EVENT_REMAP, start, size, UNWIND_CALLER());
    return start;
}

static void send_break(char *old, intptr_t change, struct unwind_caller caller)
{
    if (change > 0)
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
