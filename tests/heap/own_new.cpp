// Replaces operator new and delete with ones that keep a header. The other forms must still reach them.
#include "tests/subject.h"

#include <new>

static int live;

DISTINCT void *operator new(size_t size)
{
    live++;
    return static_cast<char *>(malloc(size + 16)) + 16;
}

DISTINCT void operator delete(void *block) noexcept
{
    live--;
    free(static_cast<char *>(block) - 16);
}

void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

extern "C" DISTINCT void use_arrays()
{
    for (int i = 0; i < 1000; i++) {
        void *block = operator new[](100);
        USE(block);
        REQUIRE(live == 1);
        operator delete[](block);
    }
}

int main()
{
    use_arrays();
    return live;
}
