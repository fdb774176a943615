/* Each size is allocated through another kind of tail call. */
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline))
#ifndef BEYOND_CASES
#define BEYOND_CASES
#endif

void *volatile kept;
volatile int yes = 1;

void *library_block(void), *library_chain(void), *library_wrapper(size_t size);

APART void *block(void)
{
    return malloc(7001); /* 7001 */
}

APART void keep(size_t size)
{
    kept = malloc(size);
}

APART void second(size_t size)
{
    keep(size + 1); /* second's jump */
}

static inline __attribute__((always_inline)) void inlined(size_t size)
{
    second(size + 1);
}

APART void first(size_t size)
{
    inlined(size + 1);
}

APART void left(size_t size)
{
    keep(size + 2);
}

APART void right(size_t size)
{
    keep(size + 3);
}

APART void either(size_t size)
{
    if (yes)
        left(size);
    else
        right(size);
}

APART void unrelated(size_t size)
{
    kept = (char *)kept + size;
}

APART void one_way(size_t size)
{
    if (yes)
        left(size);
    else
        unrelated(size);
}

void (*volatile pointer)(size_t) = left;

APART void by_pointer(size_t size)
{
    pointer(size);
}

APART void pointer_or_not(size_t size)
{
    if (yes)
        pointer(size);
    else
        right(size);
}

APART void *wrapper(size_t size)
{
    return malloc(size ?: 1);
}

APART void *outer_wrapper(size_t count, size_t size)
{
    return wrapper(count * size);
}

APART void *wrapped(void)
{
    return outer_wrapper(yes, 7009);
}

static inline __attribute__((always_inline)) void *inlined_wrapper(size_t size)
{
    return malloc(size);
}

APART void *wrapped_inline(void)
{
    return inlined_wrapper(7010);
}

APART void odd(int left, size_t size);

APART void even(int left, size_t size)
{
    if (left)
        odd(left - 1, size);
    else
        keep(size);
}

APART void odd(int left, size_t size)
{
    even(left - 1, size);
}

APART void cases(int which, size_t size)
{
    switch (which) {
    case 0:
        kept = 0;
        break;
    case 1:
        second(size);
        break;
    case 2:
        yes += 2;
        break;
    case 3:
        yes ^= 7;
        break;
    case 4:
        yes *= 5;
        break;
    case 5:
        yes -= 9;
        break;
    default:
        BEYOND_CASES;
        break;
    }
}

APART __attribute__((cold)) void complain(void)
{
    kept = 0;
}

/* Only its table leads to its cold piece. */
APART void cold_case(int which, size_t size)
{
    switch (which) {
    case 0:
        kept = 0;
        break;
    case 1:
        complain();
        kept = malloc(size);
        return;
    case 2:
        yes += 2;
        break;
    case 3:
        yes ^= 7;
        break;
    case 4:
        yes *= 5;
        break;
    case 5:
        yes -= 9;
        break;
    default:
        BEYOND_CASES;
        break;
    }
    by_pointer(size);
}

APART void spin(long rounds)
{
    while (rounds--)
        kept = 0;
}

APART void phase(long rounds)
{
    spin(rounds * 3);
}

int main(int argc, char **argv)
{
    (void)argv;
    size_t none = argc - 1 - !yes * argc;
    while (argc > 1 && clock() < CLOCKS_PER_SEC / 5)
        phase(1000000L * yes);
    kept = block();
    first(none + 7002 - 3);
    either(none + 7003 - 2);
    one_way(none + 7004 - 2);
    by_pointer(none + 7005 - 2);
    pointer_or_not(none + 7006 - 2);
    pointer(none + 7007 - 2);
    kept = outer_wrapper(yes, none + 7008);
    kept = wrapped();
    kept = wrapped_inline();
    even(4 * yes, none + 7011);
    cases(yes, none + 7012 - 1);
    cold_case(yes, none + 7016);
    kept = library_block();
    kept = library_chain();
    kept = library_wrapper(none + 7015);
    return 0;
}
