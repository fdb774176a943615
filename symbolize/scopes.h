/* scopes.h: before 3.11, CPython knows "method" and not "Class.method". This reads the rest from the source.
 */
#pragma once

#include <stdint.h>

/* The whole name of the code that starts at that line, or NULL if the file is gone or has something else
 * there. The caller frees it. Each file is read once. For one thread. */
char *scopes_qualify(const char *path, uint32_t line, const char *name);
