#include "report/text/json.h"

#include <string.h>

static inline void put_range(FILE *out, const char *from, const char *end)
{
    while (from < end)
        putc_unlocked(*from++, out);
}

static inline void begin_value(struct json *json, const char *key)
{
    if (json->follows)
        putc_unlocked(',', json->out);
    json->follows = true;
    if (key) {
        putc_unlocked('"', json->out);
        fputs_unlocked(key, json->out);
        putc_unlocked('"', json->out);
        putc_unlocked(':', json->out);
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->follows = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->follows = true;
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    char text[DIGITS_MAX], *end = text + sizeof text;
    begin_value(json, key);
    if (value < 0)
        putc_unlocked('-', json->out);
    put_range(json->out, digits_before(end, value < 0 ? -(uint64_t)value : (uint64_t)value), end);
}

void json_optional(struct json *json, const char *key, bool present, int64_t value)
{
    if (present)
        json_integer(json, key, value);
    else
        json_literal(json, key, "null");
}

void json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
    json_integer(json, key, (int64_t)(ns / 1000000));
    if (ns % 1000000) {
        char text[DIGITS_MAX], *end = text + sizeof text, *start = digits_before(end, ns % 1000000 + 1000000);
        *start = '.';
        while (end[-1] == '0')
            end--;
        put_range(json->out, start, end);
    }
}

void json_boolean(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    putc_unlocked('"', json->out);
    for (;;) {
        size_t plain = strcspn(text, "\"\\<");
        fwrite_unlocked(text, 1, plain, json->out);
        if (!*(text += plain))
            break;
        fputs_unlocked(*text == '<' ? "\\u003c" : *text == '"' ? "\\\"" : "\\\\", json->out);
        text++;
    }
    putc_unlocked('"', json->out);
}

void json_literal(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    fputs_unlocked(text, json->out);
}

void json_repeat(struct json *json, const char *key, const char *text, size_t count)
{
    json_column(json, key, i, count, json_literal(json, NULL, text));
}
