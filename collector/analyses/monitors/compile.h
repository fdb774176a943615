/* compile.h: turns a monitor's file into a shared object that dlopen() will take. */
#pragma once

#include "common/base/error.h"

#include <limits.h>

struct monitor_object {
    char path[PATH_MAX];
    bool is_temporary; /* The caller removes it. */
};

/* Compiles C and C++ with $CC and $CXX, against the headers that were installed with `collector`. */
bool monitor_compile(const char *file, const char *collector, struct monitor_object *object,
                     struct error *err);
