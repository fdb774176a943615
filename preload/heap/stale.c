#include "preload/heap/stale.h"

#include <string.h>
#include <sys/param.h>

enum {
    PIECE_BYTES = 4096,
    LARGEST_BLOCK = 128 << 10, /* A larger one mostly has fresh pages, and would take long to read. */
    STACK_BYTES = 512,
};

void stale_wipe_block(void *block, size_t size)
{
    for (char *at = block, *end = at + size; block && size <= LARGEST_BLOCK && at < end;) {
        size_t bytes = MIN((size_t)(end - at), PIECE_BYTES - (uintptr_t)at % PIECE_BYTES);
        if (bytes < PIECE_BYTES || *at || memcmp(at, at + 1, bytes - 1) != 0)
            memset(at, 0, bytes);
        at += bytes;
    }
}

void stale_wipe_stack(void)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    volatile pair below[STACK_BYTES / sizeof(pair)];
    for (size_t i = 0; i < STACK_BYTES / sizeof(pair); i++)
        below[i] = (pair){ 0 };
    (void)below;
}
