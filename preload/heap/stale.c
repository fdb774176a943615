#include "preload/heap/stale.h"

#include "preload/next.h"
#include "preload/unwind/loader.h"

#include <string.h>
#include <sys/param.h>

enum {
    PIECE_BYTES = 4096,
    LARGEST_BLOCK = 128 << 10, /* A larger one mostly has fresh pages, and would take long to read. */
    STACK_BYTES = 512,
};

static __attribute__((noinline)) void wipe_touched(void *block, size_t size)
{
    for (char *at = block, *end = at + size; at < end;) {
        size_t bytes = MIN((size_t)(end - at), PIECE_BYTES - (uintptr_t)at % PIECE_BYTES);
        if (bytes < PIECE_BYTES || *at || memcmp(at, at + 1, bytes - 1) != 0)
            memset(at, 0, bytes);
        at += bytes;
    }
}

void stale_wipe_block(void *block, size_t size)
{
    if (likely(block && size <= PIECE_BYTES))
        memset(block, 0, size);
    else if (block && size <= LARGEST_BLOCK)
        wipe_touched(block, size);
}

/* An allocator that lacks the function leaves glibc's, which knows nothing of its blocks. */
static bool knows_sizes(void)
{
    static enum { UNASKED, NO, YES } answer;
    struct dl_find_object one, other;
    if (!answer && loader_find((uintptr_t)next.malloc_usable_size, &one) == LOADER_FOUND &&
        loader_find((uintptr_t)next.malloc, &other) == LOADER_FOUND)
        answer = one.dlfo_link_map == other.dlfo_link_map ? YES : NO;
    return answer == YES;
}

void *stale_reallocate(void *block, size_t size)
{
    size_t kept = !block ? 0 : knows_sizes() ? next.malloc_usable_size(block) : size;
    char *moved = next.realloc(block, size);
    if (moved && kept < size)
        stale_wipe_block(moved + kept, size - kept);
    return moved;
}

/* Those that a call may change. The program may not touch them again before it blocks. */
ALWAYS_INLINE void wipe_registers(void)
{
#ifdef __aarch64__
    __asm__ volatile(".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n mov x\\n, xzr\n .endr" ::
                         : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
                           "x14", "x15");
#else
    __asm__ volatile(".irp name, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n xor %%\\name, %%\\name\n .endr" ::
                         : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
#endif
}

void *stale_leave(void *block)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    volatile pair below[STACK_BYTES / sizeof(pair)];
#pragma GCC unroll 32
    for (size_t i = 0; i < STACK_BYTES / sizeof(pair); i++)
        below[i] = (pair){ 0 };
    (void)below;
    inside_leave(INSIDE_PROGRAM);
    wipe_registers();
    return block;
}
