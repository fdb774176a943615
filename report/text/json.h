/* json.h: writes JSON as it goes, and puts in the commas. A zeroed struct with a stream is ready.
 * In each call `key` names a member of an object, and is NULL in an array. Keys are written as they are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    bool follows; /* The next value needs a comma before it. */
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

#define json_object(json, key) json_open(json, key, '{')
#define json_object_end(json) json_close(json, '}')
#define json_array(json, key) json_open(json, key, '[')
#define json_array_end(json) json_close(json, ']')

void json_integer(struct json *json, const char *key, int64_t value);
void json_optional(struct json *json, const char *key, bool present, int64_t value); /* Or null. */
void json_milliseconds(struct json *json, const char *key, uint64_t ns);
void json_boolean(struct json *json, const char *key, bool value);

/* Takes clean text. "<" is escaped too, so the document can stand inside an HTML script element. */
void json_string(struct json *json, const char *key, const char *text);

/* Takes text that is JSON already: a value, or several values or members with commas between them. */
void json_literal(struct json *json, const char *key, const char *text);

/* An array that holds one literal `count` times. */
void json_repeat(struct json *json, const char *key, const char *text, size_t count);

/* An array of what `statement` writes for each `index` below `count`. */
#define json_column(json, key, index, count, statement)      \
    do {                                                     \
        json_array(json, key);                               \
        for (size_t index = 0; (index) < (count); (index)++) \
            (statement);                                     \
        json_array_end(json);                                \
    } while (0)

enum { DIGITS_MAX = 20 };

/* Puts the decimal digits just before `end`, and returns where they start. Several times quicker than printf,
 * which matters for tens of millions of numbers. */
static inline char *digits_before(char *end, uint64_t value)
{
    do
        *--end = (char)('0' + value % 10);
    while (value /= 10);
    return end;
}
