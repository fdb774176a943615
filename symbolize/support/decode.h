/* decode.h: one machine instruction as text, by Capstone, and where it leads. Not for several threads. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"

enum reference { REFERS_NOWHERE, REFERS_JUMP, REFERS_CALL, REFERS_DATA };

struct instruction {
    uint64_t address, target;
    enum reference reference; /* What it does with `target`. */
    uint8_t size;
    bool is_known;   /* To Capstone. If not, the text has its bytes. */
    bool ends_block; /* The next instruction never follows it. */
    char *text;      /* The caller frees it. */
};

struct decoder;

/* `machine` is ELF's number for the processor. Returns NULL and fills err on failure. */
struct decoder *decoder_create(unsigned machine, struct error *err);
void decoder_destroy(struct decoder *decoder); /* Accepts NULL. */

/* Steps past the first instruction of `code`, which must not be empty. */
struct instruction decoder_next(struct decoder *decoder, struct cursor *code, uint64_t address);
