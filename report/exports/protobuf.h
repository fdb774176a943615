/* protobuf.h: encodes Protocol Buffers messages, and writes them through gzip. */
#pragma once

#include "common/base/array.h"
#include "common/base/cursor.h"
#include "common/format/format.h"

#include <stdio.h>

typedef ARRAY(uint8_t) message;

/* `field` is below 16. Zero is left out, as readers assume it. */
void message_integer(message *to, unsigned field, uint64_t value);
void message_integers(message *to, unsigned field, const int64_t *values, size_t count); /* Zeros too. */
void message_bytes(message *to, unsigned field, const void *data, size_t size);

/* Moves `inner` into a field, and leaves it empty. */
void message_nest(message *to, unsigned field, message *inner);

struct gzip;

struct gzip *gzip_create(FILE *out);

/* Takes the message's bytes once there are enough of them, and then leaves it empty. */
void gzip_drain(struct gzip *gzip, message *pending);

/* Takes the rest, ends the stream and frees `gzip`. */
void gzip_finish(struct gzip *gzip, message *pending);
