/* pages.h: asks the kernel which pages a process has touched since it gave them back. */
#pragma once

#include "common/base/array.h"

#include <stdint.h>
#include <sys/types.h>

struct page_run {
    uint64_t start, end;
    bool is_offered; /* By MADV_FREE. */
};

typedef ARRAY(struct page_run) page_runs;

/* `given` is in order of address. Returns false if the process is gone or closed to us. */
bool pages_find_touched(pid_t pid, const page_runs *given, page_runs *touched);
