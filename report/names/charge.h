/* charge.h: which frame of a stack is charged with its cost. */
#pragma once

#include "report/model/metric.h"
#include "report/model/profile.h"

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Whose code a function is: the bits of function.origins. None is set for the user's own. */
enum origin {
    ORIGIN_ALLOCATOR = 1 << 0, /* An allocator, or a wrapper that only passes requests on to one. */
    ORIGIN_STANDARD = 1 << 1,  /* A language's standard library, or its start-up code. */
    ORIGIN_HEADER = 1 << 2,    /* A system header, or the like in a language without headers. */
    ORIGIN_LIBRARY = 1 << 3,   /* Any other library that the user did not write. */
    ORIGIN_PLUMBING = 1 << 4,  /* What libc's blocking calls share, which says less than their own names. */
    ORIGIN_WAITING = 1 << 5,   /* A lock's own function, or one that it waits in. name_waits() sets it. */
    ORIGIN_OPENMP = 1 << 6,    /* An OpenMP runtime. */
    ORIGIN_MPI = 1 << 7,       /* MPI, or a library below it that starts threads. */
};

/* Whether a symbol is one of Rust's. */
bool is_rust(const char *linkage);

/* Sets every function's `origins`, from its module, its file and its short name. */
void charge_classify(struct profile *profile);

/* The innermost of a stack's frames that have the highest rank is charged, and the frames inside it are left
 * out. Rank 0 is never charged. `own` and `raw` are the options. It is asked once for each frame. */
uint8_t charge_rank(const struct profile *profile, const struct frame *frame, enum charge_kind kind, bool own,
                    bool raw);
