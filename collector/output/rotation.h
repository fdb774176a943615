/* rotation.h: cuts a long recording into files that each open alone. The one that is being written always has
 * the output's own path, and the finished ones get the recording's start and a number in their names. */
#pragma once

#include "collector/output/output.h"

void rotation_start(const char *path, struct output *output);

/* As the profile counts. UINT64_MAX: never. */
uint64_t rotation_due_ns(void);

/* Call it straight after the file's last slice. If there can be no new file, the old one goes on. */
bool rotation_begin_file(void);

/* Tells the new file of the processes that are running, and of the notes that still hold. */
void rotation_introduce(void);

/* Call it once the names are in. Does nothing unless a file is waiting for them. */
void rotation_finish_file(void);
