/* mappings.h: what the hooks on mappings need from the rest of the library. */
#pragma once

/* For SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect and SYS_madvise. The hook on syscall() jumps here, so
 * that the caller is the program. */
long mappings_syscall(long number, long a, long b, long c, long d, long e, long f);
