/* pages.h: asks the kernel which of a process's pages have memory. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>
#include <sys/types.h>

struct page_run {
    uint64_t start, end;
    bool is_offered; /* By MADV_FREE. */
};

typedef ARRAY(struct page_run) page_runs;

/* In an entry of /proc/PID/pagemap. The last needs Linux 4.2. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

/* Calls `visit` for each run of pages in the range whose entries agree in the bits of `mask`, unless those
 * are all 0. */
void pages_visit(int pagemap, uint64_t start, uint64_t end, uint64_t mask,
                 void (*visit)(void *context, uint64_t start, uint64_t end, uint64_t bits), void *context);

/* Those that were touched since they were given back. `given` is in order of address. Returns false if the
 * process is gone or closed to us. */
bool pages_find_touched(pid_t pid, const page_runs *given, page_runs *touched);
