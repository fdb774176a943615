/* commands.h: the commands that read profiles, and what they share. */
#pragma once

#include "common/protocol/control.h"
#include "report/commands/options.h"

enum outcome {
    OUTCOME_DONE,
    OUTCOME_EXCEEDED, /* Done, and --fail-above was exceeded. */
    OUTCOME_FAILED,   /* The rest fill `err`. */
    OUTCOME_MISUSED,
    OUTCOME_REFUSED, /* A recording could not start. */
};

#define misused(err, ...) (error_set(err, __VA_ARGS__), OUTCOME_MISUSED)

typedef enum outcome command_runner(const struct options *options, struct error *err);

command_runner report_run, export_run, annotate_run, diff_run, control_run, top_run;

/* Reads and merges the files, or with none the newest .rprof in the current folder, and names their
 * functions. A recording that is finishing is waited for; one that is running is read as far as it goes.
 * Initialises `profile`, which the caller releases with profile_free() whatever the result. */
bool profile_open(struct profile *profile, const char *const *paths, size_t count, const struct query *query,
                  struct error *err);

typedef enum outcome profile_user(struct profile *profile, const struct options *options, struct error *err);

/* Opens the files that the arguments name, from the `first` on, runs `use` and then prints the notes. */
enum outcome with_profile(const struct options *options, size_t first, profile_user *use, struct error *err);

/* What profile_open() does after the loader. */
bool profile_prepare(struct profile *profile, const struct query *query, struct error *err);

/* `path`, or if that is NULL the one file in this folder that is being recorded. NULL on failure. */
const char *control_choose_file(const char *path, struct error *err);

/* As control_send(), for a path. */
bool control_request(const char *path, enum control_request request, struct error *err);

/* Stdout, or the file that -o names. Returns NULL on failure, and for a file that is a profile. */
FILE *output_open(const struct options *options, struct error *err);

/* Closes the stream, which may be NULL. Returns false if `ok` is, or if a write failed. */
bool output_close(FILE *out, const struct options *options, bool ok, struct error *err);

/* Prints the notes on stderr, after `prefix` unless that is NULL. */
void output_notes(const struct profile *profile, const char *prefix);
