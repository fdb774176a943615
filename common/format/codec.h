/* codec.h: records to bytes and back. A codec is used in one direction, on one file's records in order,
 * because fields are stored relative to earlier ones. A zeroed codec is at the start of a file. */
#pragma once

#include "common/base/array.h"
#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/format/schema.h"

enum {
    RECORD_MAX_SIZE = 64 << 20,
    RECORD_MAX_FRAMES = 1024, /* In one location's inlined chain. */
};

typedef ARRAY(uint8_t) byte_array;

struct codec {
    uint32_t counts[RECORD_TYPE_COUNT]; /* The ids defined so far. */
    uint64_t previous[RECORD_TYPE_COUNT][SCHEMA_MAX_FIELDS];
    ARRAY(struct cost) costs;
    ARRAY(struct moment) moments;
    ARRAY(struct named_frame) frames;
    struct record
        blank; /* All zero. To copy it is several times quicker than what GCC makes of a memset(). */
};

enum decoded { DECODED_RECORD, DECODED_NEED_MORE, DECODED_DAMAGED };

/* Appends the record to `out`. */
void codec_encode(struct codec *codec, const struct record *record, byte_array *out);

/* Takes the next record of a known type from `in` and checks every id in it. The record points into the input
 * and the codec until the next call. A record that `in` holds only part of is left there. */
enum decoded codec_decode(struct codec *codec, struct cursor *in, struct record *record, struct error *err);

void codec_free(struct codec *codec);
