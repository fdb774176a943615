/* trampoline_test.c: OpenMP's functions take more arguments than fit in registers. Unlike the tests of real
 * runtimes, this needs no compiler, so it also runs on the emulated machines. */
#include "preload/trampoline.h"
#include "tests/unit/suite.h"

typedef uintptr_t ten_words(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                            uintptr_t, uintptr_t, uintptr_t);

static uintptr_t spell(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                       uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j)
{
    return a << 36 | b << 32 | c << 28 | d << 24 | e << 20 | f << 16 | g << 12 | h << 8 | i << 4 | j;
}

static ten_words *volatile target = spell;

static __attribute__((noinline)) uintptr_t follow(TRAMPOLINE_PARAMETERS, double number)
{
    target((uintptr_t)number, 0, 0, 0, 0, 0, 0, 0, 0, 0); /* Overwrites each argument's register. */
    return ((uintptr_t(*)(TRAMPOLINE_PARAMETERS))(uintptr_t)target)(TRAMPOLINE_ARGUMENTS);
}

#define EACH_TRAMPOLINE(X) EIGHT(X, 0)
DEFINE_TRAMPOLINES(EACH_TRAMPOLINE)

START_TEST(all_arguments_arrive)
{
    for (volatile long number = 0; number < 8; number++)
        ck_assert_uint_eq(((ten_words *)trampoline_address(number))(1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
                          0x123456789a);
}
END_TEST

TEST_SUITE("trampoline", all_arguments_arrive)
