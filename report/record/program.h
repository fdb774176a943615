/* program.h: finds the program to run, and tells whether a library can be preloaded into it. */
#pragma once

#include <stdint.h>

/* Searches PATH as a shell does. The caller frees the result. Returns NULL with errno set. */
char *program_find(const char *name);

/* Why it cannot be profiled in any of these modes, or NULL. */
const char *program_obstacle(const char *path, uint32_t modes);
