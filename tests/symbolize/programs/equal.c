/* Functions with equal code. Each size says which of them ran. */
#include <stdlib.h>

#define APART __attribute__((noinline))
#define STEP(n) (counter = counter * (n) + size)

__attribute__((visibility("hidden"))) void *volatile kept;
volatile size_t counter;

void elsewhere(size_t size);

APART void idle(size_t size)
{
    *(char *)(kept = malloc(size)) = 1; /* idle's */
}

APART void busy(size_t size)
{
    *(char *)(kept = malloc(size)) = 1; /* busy's */
}

APART void jumps(size_t size)
{
    busy(size + 1);
}

APART void named(size_t size)
{
    *(char *)(kept = malloc(size)) = 2;
}

void nicknamed(size_t size) __attribute__((alias("named")));

APART static void first_local(size_t size)
{
    *(char *)(kept = malloc(size)) = 3;
}

APART static void second_local(size_t size)
{
    *(char *)(kept = malloc(size)) = 3;
}

#define LONG_BODY                                   \
    for (size_t i = 0; i < size; i++)               \
        if (STEP(3), STEP(5), STEP(7), STEP(9) & 1) \
            STEP(11), STEP(13), STEP(17);           \
    *(char *)(kept = malloc(size)) = 4

void first_long(size_t size)
{
    LONG_BODY;
}

void second_long(size_t size)
{
    LONG_BODY;
}

void (*volatile pointer)(size_t) = busy;

int main(int argc, char **argv)
{
    (void)argv;
    size_t none = argc - 1;
    idle(none + 8001);
    busy(none + 8002);
    elsewhere(none + 8003);
    jumps(none + 8004 - 1);
    pointer(none + 8005);
    nicknamed(none + 8006);
    first_local(none + 8007);
    second_local(none + 8008);
    second_long(none + 8009);
    return 0;
}
