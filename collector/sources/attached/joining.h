/* joining.h: tells a program that the library is not in from one that is still being loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The first sight of a program. Starts zeroed. */
struct loading {
    uint64_t program, cpu_ns;
    bool will_join; /* The library has been seen in it. */
};

bool joining_is_ruled_out(pid_t pid, struct loading *loading);
