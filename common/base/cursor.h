/* cursor.h: reads little-endian data within bounds. A read past the end gives 0 and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){ .at = data, .end = data ? (const uint8_t *)data + size : NULL };
}

static inline size_t cursor_left(const struct cursor *in)
{
    return in->end - in->at;
}

static inline bool cursor_skip(struct cursor *in, uint64_t size)
{
    if (size > cursor_left(in)) {
        in->at = in->end;
        in->failed = true;
        return false;
    }
    if (size)
        in->at += size;
    return true;
}

/* Splits off the next bytes. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t size)
{
    const uint8_t *start = in->at;
    return cursor_skip(in, size) ? cursor_over(start, size) : (struct cursor){ .failed = true };
}

static inline struct cursor cursor_take_up_to(struct cursor *in, uint64_t size)
{
    return cursor_take(in, size < cursor_left(in) ? size : cursor_left(in));
}

/* Of a number wider than 8 bytes, the low ones. */
static inline uint64_t cursor_fixed(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    const uint8_t *start = in->at;
    if (cursor_skip(in, size) && start)
        memcpy(&value, start, size < sizeof value ? size : sizeof value);
    return value;
}

/* LEB128, or a varint. One of more than ten bytes fails. */
static inline uint64_t cursor_leb(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; in->at != in->end && shift < 64;) {
        uint64_t byte = *in->at++;
        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
    }
    in->failed = true;
    return 0;
}

static inline const char *cursor_string(struct cursor *in)
{
    const char *text = in->at ? (const char *)in->at : "";
    return cursor_skip(in, strnlen(text, cursor_left(in)) + 1) ? text : "";
}

/* Splits off a DWARF unit, which starts with its length, and says whether its offsets have 4 bytes or 8. */
static inline struct cursor cursor_unit(struct cursor *in, size_t *offset_size)
{
    uint64_t length = cursor_fixed(in, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_take(in, length == UINT32_MAX ? cursor_fixed(in, 8) : length);
}

enum { LEB_MAX_SIZE = 10 };

/* Writes what cursor_leb() reads, and returns its size. */
static inline size_t leb_store(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = value | 0x80;
    to[size++] = value;
    return size;
}
