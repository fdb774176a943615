/* glibc_only.h: the imports that musl lacks. They are weak, or its loader would refuse to start the program:
 * see musl.h. The build puts this before every C file of the library, since one strong reference is enough.
 */
#pragma once

/* The headers rename these to __isoc23_*. Ahead of them, because clang goes by what atoi() has seen. */
#if __GLIBC_PREREQ(2, 38)
long strtol(const char *text, char **end, int base) __THROW __attribute__((weak));
unsigned long long strtoull(const char *text, char **end, int base) __THROW __attribute__((weak));
#endif

#include <gnu/libc-version.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define GLIBC_ONLY(name) extern __typeof__(name)(name) __attribute__((weak))

/* What pthread_atfork() and at_quick_exit() call. Those are linked in statically, with strong references. */
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *library);
int __cxa_at_quick_exit(void (*function)(void), void *library);

GLIBC_ONLY(__register_atfork);
GLIBC_ONLY(__cxa_at_quick_exit);
GLIBC_ONLY(dladdr1);
GLIBC_ONLY(fcloseall);
GLIBC_ONLY(gnu_get_libc_version);
GLIBC_ONLY(makecontext);
#if __GLIBC_PREREQ(2, 30)
GLIBC_ONLY(gettid); /* Before musl 1.2.2. */
#endif

/* These are in glibc's loader, which a strong reference would make a NEEDED entry. */
extern void *__libc_stack_end;
GLIBC_ONLY(__libc_stack_end);
GLIBC_ONLY(_r_debug);
#ifdef __aarch64__
__asm__(".weak __stack_chk_guard");
#endif
