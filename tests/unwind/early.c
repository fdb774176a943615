/* early.c: a library whose constructor runs before the program's first frame exists. */
#include "tests/unwind/trail.h"

bool constructor_was_checked;

__attribute__((constructor)) static void check_constructor(void)
{
    require_whole_stack(TRAIL(NULL));
    constructor_was_checked = true;
}
