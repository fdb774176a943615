/* thrower.cpp: an exception leaves a timer and a profiled call, twice. */
#include "tests/subject.h"

#include <ringprof.h>

DISTINCT static void in_thrower(void *)
{
    RINGPROF_SCOPE("left");
    char *block = new char[1000];
    USE(block);
    delete[] block;
    throw 1;
}

int main()
{
    for (int i = 0; i < 2; i++) {
        try {
            ringprof_profile_allocations(in_thrower, nullptr);
        } catch (int) {
            fputs("caught\n", stderr);
        }
    }
    usleep(300000);
}
