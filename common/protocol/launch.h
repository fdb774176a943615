/* launch.h: starts a collector, for the preloaded library and for `ringprof record` alike. Allocates nothing.
 * The caller's wait() never sees the collector, which holds none of the caller's descriptors.
 * It ignores every signal that it can, and so do its children: they are meant for the program. */
#pragma once

#include "common/protocol/socket.h"

#include <limits.h>
#include <stdlib.h>

/* What the collector writes to this descriptor, once it is ready or has refused. */
enum { LAUNCH_ANSWER_FD = 3 };

enum launch_outcome {
    LAUNCH_FAILED,  /* Something has run short. The program runs, unprofiled. */
    LAUNCH_REFUSED, /* A setting or the output is wrong. */
    LAUNCH_BUSY,    /* The output is being recorded by another collector. */
    LAUNCH_RECORDING,
};

enum launch_kind {
    LAUNCH_FOR_RECORD,
    LAUNCH_FOR_PRELOAD, /* Never LAUNCH_BUSY: see output/claim.h. */
    LAUNCH_FOR_SCOPES,  /* It writes no file, and records nothing until a scope begins. */
    LAUNCH_FOR_ATTACH,  /* `pid` is the caller's, whose end ends it, and `name` lists the pids to sample. */
};

#define LAUNCH_GOES_ON "the program runs unprofiled"

struct launch_answer {
    enum launch_outcome outcome;
    char session[SESSION_TEXT_BYTES];
    char text[PATH_MAX + 256]; /* The profile's path when recording; otherwise what is wrong. */
};

/* `path`, of PATH_MAX bytes, becomes the path of a file of the installed tree, given that of one in bin/,
 * lib/ or RINGPROF_LIBEXEC. */
bool launch_locate(const char *own_file, const char *relative, char *path);

/* The collector's pid, from a session's text. */
static inline pid_t session_collector(const char *session)
{
    return atoi(session + SESSION_NAME_LENGTH + SESSION_TOKEN_LENGTH + 2);
}

/* The collector takes its settings from the environment. `pid` and `name` are the first program's. */
void launch_collector(const char *own_file, pid_t pid, const char *name, enum launch_kind kind,
                      struct launch_answer *answer);
