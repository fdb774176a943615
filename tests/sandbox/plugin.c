#include "tests/subject.h"

void plugin_work(void)
{
    void *block = malloc(100);
    USE(block);
    free(block);
    SPIN_MS(5);
}
