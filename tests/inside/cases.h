/* cases.h: a subject that runs the case that its first argument names. */
#pragma once

#include "tests/subject.h"

#include <string.h>

struct named_case {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define CASE(function) { #function, function }
/* clang-format on */

static inline int run_case(const struct named_case *cases, const char *name)
{
    while (cases->name && strcmp(cases->name, name) != 0)
        cases++;
    REQUIRE(cases->name);
    cases->run();
    return 0;
}
