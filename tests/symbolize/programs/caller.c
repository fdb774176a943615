/* caller [COMMAND]: runs the command between two calls of the library. */
#include <stdlib.h>

void entry(void);
static void *volatile block;

__attribute__((noinline)) static void afterwards(void)
{
    block = malloc(7001);
}

int main(int argc, char **argv)
{
    entry();
    if (argc > 1 && system(argv[1]) != 0)
        return 1;
    afterwards();
    return 0;
}
