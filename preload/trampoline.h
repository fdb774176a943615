/* trampoline.h: a fixed number of functions that differ only in their number, for hooks that are given out
 * while the program runs. No code is made. */
#pragma once

#include <stdint.h>

typedef uintptr_t trampoline_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* Every register that can hold an argument: a trampoline would overwrite one that it did not pass on. */
#define TRAMPOLINE_SIX uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#ifdef __aarch64__
#define TRAMPOLINE_PARAMETERS \
    TRAMPOLINE_SIX, __attribute__((unused)) uintptr_t g, __attribute__((unused)) uintptr_t h
#define TRAMPOLINE_ARGUMENTS a, b, c, d, e, f, g, h
#else
#define TRAMPOLINE_PARAMETERS TRAMPOLINE_SIX
#define TRAMPOLINE_ARGUMENTS a, b, c, d, e, f
#endif

/* clang-format off */
/* Numbers are in octal. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
/* clang-format on */

#define TRAMPOLINE_DEFINE(n)                               \
    static uintptr_t trampoline_##n(TRAMPOLINE_PARAMETERS) \
    {                                                      \
        return follow(TRAMPOLINE_ARGUMENTS, n);            \
    }

#define TRAMPOLINE_CASE(n) \
    case n:                \
        return (uintptr_t)trampoline_##n;

/* Each jumps to the file's follow() with its number as a double, which takes none of the arguments'
 * registers. A table of their addresses would have to be relocated at each start. */
#define DEFINE_TRAMPOLINES(EACH)                     \
    EACH(TRAMPOLINE_DEFINE)                          \
    static uintptr_t trampoline_address(long number) \
    {                                                \
        switch (number) {                            \
            EACH(TRAMPOLINE_CASE)                    \
        }                                            \
        return 0;                                    \
    }
