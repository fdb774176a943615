/* notes.h: tells the reader of the profile what is missing and why. `process` may be NULL. */
#pragma once

#include "collector/process.h"

void note_count(const struct process *process, enum note kind, uint64_t count); /* Nothing, if it is 0. */
void note_text(const struct process *process, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For what holds for the rest of the recording. Every later file says it too. */
void note_lasting(enum note kind, const char *text);
