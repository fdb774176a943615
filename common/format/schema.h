/* schema.h: the fields of each record type, in the order stored. Encoding, decoding and validation all walk
 * this one table. */
#pragma once

#include "common/format/format.h"

#include <stdbool.h>

enum field_coding {
    FIELD_NONE,   /* Ends the list. */
    FIELD_NUMBER, /* As it is. */
    FIELD_DELTA,  /* The signed difference from this field in the previous record of the type. */
    FIELD_BACK,   /* How far an id lies before the record's own; 0 for none. */
    FIELD_FRESH,  /* 0 for one more than this field's largest value so far; otherwise the value plus one. */
    FIELD_OWN_ID, /* The id of a record that may be written again. */
    FIELD_BYTES,
    FIELD_FRAMES,
    FIELD_COSTS,
};

enum { SCHEMA_MAX_FIELDS = 14 };

struct field {
    enum field_coding coding;
    uint16_t offset;         /* In struct record. */
    enum record_type refers; /* Not 0: the value is an id of that type. */
    bool required;           /* That id may not be 0. */
    uint8_t bits;            /* Not 0: the value fits in this many bits. */
};

struct schema {
    const char *name;
    uint32_t max_count; /* Not 0: a file defines at most this many. */
    bool numbered;      /* Each record takes the next id. */
    struct field fields[SCHEMA_MAX_FIELDS + 1];
};

extern const struct schema schemas[RECORD_TYPE_COUNT];
