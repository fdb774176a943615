/* blocks.c: allocates as many blocks as it is told to, and nothing else. */
#include "tests/subject.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    for (long left = atol(argv[1]); left > 0; left--) {
        void *block = malloc(100);
        USE(block);
        free(block);
    }
    return 0;
}
