/* load.h: adds the records of .rprof files to a profile.
 * What the files have in common becomes one entry: modules, locations, functions, stacks and timers, and in
 * the rotated files of one recording also processes and threads. */
#pragma once

#include "report/model/profile.h"

struct loader;

struct loader *loader_create(struct profile *profile, size_t file_count);

/* Reads one file from `fd`. `running` says that its collector has not ended. After a failure the profile can
 * only be freed. */
bool loader_read(struct loader *loader, int fd, const char *path, bool running, struct error *err);

/* Puts the profile in the order that profile.h describes, and frees the loader. */
void loader_finish(struct loader *loader);
