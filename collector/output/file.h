/* file.h: names and creates the profile. */
#pragma once

#include "common/base/error.h"
#include "common/protocol/launch.h"

#include <sys/types.h>

/* The absolute path for the output setting. The caller frees it. Returns NULL for a wrong pattern. */
char *file_expand_path(const char *pattern, const char *program, pid_t pid, struct error *err);

/* Opens it for reading, unless it is a link, a device or the like: errno is then ENOENT. */
int file_open_regular(const char *path);

/* Whether it is being recorded. The previous run of a loop may have ended a moment ago, and its collector be
 * writing the last names: `settles` waits for that. */
bool file_is_busy(const char *path, bool settles);

/* Returns a descriptor that holds the file's lock, or -1. What was at the path is kept as PATH.old, unless it
 * is still being recorded: `outcome` says which failure it is. */
int file_create(const char *path, enum launch_outcome *outcome, struct error *err);

/* Removes a file that could not even take its header. */
void file_discard(int fd, const char *path);
