/* copy.h: a private copy of a file, of which only the pages that are asked for are read. Unlike a mapping, it
 * neither faults nor changes when the file does. Unread bytes are zero, and so are the spare ones after the
 * end. */
#pragma once

#include "common/base/cursor.h"

enum { COPY_SPARE_BYTES = 1 << 12 };

struct copy {
    uint8_t *bytes;
    size_t size;
    int fd;            /* -1: the owner writes the bytes. */
    uint8_t *has_page; /* A flag for each. */
    bool failed;       /* The file could not be read, or has become shorter. */
};

/* Does not own `fd`. False if there is no room. */
bool copy_init(struct copy *copy, int fd, size_t size);
void copy_free(struct copy *copy); /* Accepts a zeroed one. */

/* The bytes at that place, not yet read. Empty and failed if the file is too short for them. */
struct cursor copy_part(const struct copy *copy, uint64_t offset, uint64_t size);

/* Reads a part, unless it has been read, and returns it. */
struct cursor copy_fill(struct copy *copy, struct cursor part);

/* Reads the start of a part from the file as it is now, into `buffer` alone, and steps past it.
 * Returns how many bytes: 0 at the end, or on failure. */
size_t copy_stream(struct copy *copy, struct cursor *part, void *buffer, size_t capacity);
