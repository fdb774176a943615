#include "report/pages.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* A small job stays within ORDINARY_BYTES, and so never pays for clearing a huge page. */
enum { ORDINARY_BYTES = 1 << 20, HUGE_BYTES = 48 << 20, LARGE_BLOCK_BYTES = 4 << 20 };

void pages_prefer_huge(void)
{
    /* Larger blocks are mapped, so that they grow without a copy and go back to the kernel when freed. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_BYTES);

    /* Has malloc extend its heap once, by that much. */
    char *start = sbrk(0);
    mallopt(M_TOP_PAD, HUGE_BYTES);
    void *volatile block = malloc(ORDINARY_BYTES);
    free(block);
    mallopt(M_TOP_PAD, 128 << 10);
    char *huge = (char *)(((uintptr_t)start + ORDINARY_BYTES) & -(uintptr_t)getpagesize()), *end = sbrk(0);
    if (end > huge)
        madvise(huge, end - huge, MADV_HUGEPAGE);
}
