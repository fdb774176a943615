/* notes.h: tells the reader of the profile what is missing and why. `process` may be NULL. */
#pragma once

#include "collector/process.h"

/* For this file alone. */
void note_count(const struct process *process, enum note kind, uint64_t count); /* Nothing, if it is 0. */
void note_passing(const char *text);

/* These last: every later file says them too, for as long as the process is there. */
void note_text(const struct process *process, const char *format, ...) __attribute__((format(printf, 2, 3)));
void note_lasting(enum note kind, const char *text);

/* The same for the later files alone. */
void note_later(const char *text);

struct sink;
void notes_repeat(struct sink *sink);
void notes_forget(const struct process *process);
