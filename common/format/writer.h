/* writer.h: appends records to a .rprof file, in compressed and checksummed chunks. */
#pragma once

#include "common/base/error.h"
#include "common/format/format.h"

struct profile_writer;

/* The caller keeps `fd`, and closes it after profile_writer_destroy(). */
struct profile_writer *profile_writer_create(int fd);
void profile_writer_destroy(struct profile_writer *writer); /* Does not flush. Accepts NULL. */

/* Copies the record. Returns its id if records of its type are numbered in order of definition. */
uint32_t profile_writer_put(struct profile_writer *writer, const struct record *record);

/* Makes all that was put readable. After one failed write, nothing more is written and every flush fails. */
bool profile_writer_flush(struct profile_writer *writer, struct error *err);
