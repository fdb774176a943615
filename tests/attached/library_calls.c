/* Spends its time deep in the C library, where frames are large and full of old return addresses. */
#include "tests/subject.h"

#include <math.h>
#include <string.h>

enum { COUNT = 20000 };

static int numbers[COUNT];
static char text[100];

DISTINCT static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

DISTINCT static void sorts(void)
{
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i * 7919 % COUNT;
    qsort(numbers, COUNT, sizeof *numbers, compare);
    USE(0);
}

DISTINCT static void prints(void)
{
    for (int i = 0; i < COUNT; i++)
        USE(snprintf(text, sizeof text, "%f %d", pow(i, 1.1), i));
}

DISTINCT static void parses(void)
{
    for (int i = 0; i < 2 * COUNT; i++)
        USE((long)strtod(text, NULL));
}

int main(void)
{
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < 800000) {
        sorts();
        prints();
        parses();
    }
    return 0;
}
