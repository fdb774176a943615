/* reader.h: takes the records from a .rprof file, in order. The file is untrusted: in a record that is
 * returned, every id is defined, and every limit in docs/format.md holds. Enumerations are not checked,
 * because a later writer may add to them. */
#pragma once

#include "common/base/error.h"
#include "common/format/format.h"

enum { PROFILE_MAX_DEPTH = 16384 }; /* Of a stack, and of the tree of timers. */

enum profile_read {
    PROFILE_RECORD,
    PROFILE_EOF, /* Unless the last record was RECORD_END, the file was cut or is still being written. */
    PROFILE_FAILED,
};

struct profile_reader;

/* Reads on from the position of `fd`, which may be a pipe. The caller keeps `fd`. */
struct profile_reader *profile_reader_create(int fd);
void profile_reader_destroy(struct profile_reader *reader); /* Accepts NULL. */

/* The first record is RECORD_RECORDING. What a record points to lasts until the next call. After any other
 * result than PROFILE_RECORD, the reader is spent. */
enum profile_read profile_reader_next(struct profile_reader *reader, struct record *record,
                                      struct error *err);

/* How many bytes of the file have been read. */
uint64_t profile_reader_position(const struct profile_reader *reader);
