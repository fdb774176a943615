#include "report/text/text.h"

#include "common/base/array.h"

#include <locale.h>
#include <stdint.h>
#include <wchar.h>

enum { INVALID = 0x110000 };

/* Returns the size of the character at `text`. A byte that starts none is INVALID, with size 1. */
static size_t decode(const char *text, size_t size, uint32_t *code)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    uint32_t value = *code & (0x7f >> length);
    *code = INVALID;
    if (!length || length > size)
        return 1;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least[length] || value >= INVALID || (value >= 0xd800 && value < 0xe000))
        return 1;
    *code = value;
    return length;
}

static bool is_line_end(uint32_t code)
{
    return (code >= '\n' && code <= '\r') || code == 0x85 || code == 0x2028 || code == 0x2029;
}

/* The marks that reorder text count as controls: they could make one name look like another. */
static bool is_printable(uint32_t code)
{
    if (code < 0xa0)
        return code >= ' ' && code < 0x7f;
    return code != INVALID && !(code >= 0x2028 && code <= 0x202e) && !(code >= 0x2066 && code <= 0x2069);
}

bool text_is_clean(const char *text, size_t size)
{
    uint32_t code;
    size_t at = 0;
    while (at < size && text[at] >= ' ' && text[at] <= '~')
        at++;
    while (at < size) {
        at += decode(text + at, size - at, &code);
        if (!is_printable(code))
            return false;
    }
    return true;
}

char *text_clean(const char *text, size_t size)
{
    char *clean = xmalloc(4 * size + 1), *to = clean;
    uint32_t code;
    for (size_t at = 0, length; at < size; at += length) {
        length = decode(text + at, size - at, &code);
        if (is_printable(code))
            to = mempcpy(to, text + at, length);
        else if (is_line_end(code))
            *to++ = '_';
        else
            for (size_t i = 0; i < length; i++)
                to += sprintf(to, "\\x%02x", (unsigned char)text[at + i]);
    }
    *to = 0;
    return clean;
}

/* Output is UTF-8 whatever the user's locale, and the process stays in the C locale, where regular
 * expressions are quick and numbers have a point. */
static size_t character_width(uint32_t code)
{
    static locale_t utf8;
    if (code < 0x300 || code == 0x2026 || (code >= 0x2500 && code < 0x25a0))
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    uint32_t code;
    for (size_t at = 0, size = strlen(text); at < size; width += character_width(code))
        at += decode(text + at, size - at, &code);
    return width;
}

size_t text_print_fitted(FILE *out, const char *text, size_t width)
{
    size_t whole = text_width(text);
    if (whole <= width || !width) {
        fputs(width ? text : "", out);
        return width ? whole : 0;
    }
    /* The end of a qualified name or a path says the most. */
    size_t head = (width - 1) / 3, tail = width - 1 - head, used = 1, column = 0;
    bool marked = false;
    uint32_t code;
    for (size_t at = 0, length, size = strlen(text); at < size; at += length) {
        length = decode(text + at, size - at, &code);
        size_t own = character_width(code);
        if (column + own <= head || column >= whole - tail) {
            fwrite(text + at, 1, length, out);
            used += own;
        } else if (!marked) {
            fputs("…", out);
            marked = true;
        }
        column += own;
    }
    return used;
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

char *text_hex(const void *bytes, size_t size)
{
    char *text = xcalloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
    return text;
}
