/* records.h: what a profile holds besides costs, from when it is known until it is written. Most are notes,
 * which tell the reader what is missing and why. Wherever a process is taken, it may be NULL. */
#pragma once

#include "collector/processes/process.h"

/* The output fills in the file's own ids for the process, the thread, a label, stacks and a location. */
struct pending {
    struct record record;
    const struct process *process;
    const struct thread *thread;
    uint32_t modes; /* Not 0: it belongs to the slice, in the files that take one of these modes. */
    void *owned;    /* Freed once it is written. */
};

extern struct records {
    ARRAY(struct pending) pending;
    ARRAY(struct pending) lasting; /* For each new file, until their process is forgotten. */
} records;

static inline void record_add(struct pending pending)
{
    array_push(&records.pending, pending);
}

void records_forget(const struct process *process);

void note_count(const struct process *process, enum note kind, uint64_t count); /* Nothing, if it is 0. */

enum note_files { FILES_OPEN = 1, FILES_LATER = 2, FILES_ALL = FILES_OPEN | FILES_LATER };
void note_add(const struct process *process, enum note kind, enum note_files files, const char *text);

/* For all files. */
void note_text(const struct process *process, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}
