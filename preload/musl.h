/* musl.h: LD_PRELOAD also brings the library into programs that run on musl, where it records nothing. The
 * hooks mimic glibc, and some have names that musl lacks, so they are taken out of the program's way
 * altogether. */
#pragma once

#include <link.h>
#include <stdbool.h>

static inline bool musl_is_host(void)
{
    return !&_r_debug;
}

/* What a reference would have been bound to without us, or NULL. */
void *musl_find(const char *name);

/* Hides the library's exports, and binds anew each reference to one. Call before the program has threads. */
void musl_step_aside(void);
