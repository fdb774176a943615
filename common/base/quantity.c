#include "common/base/quantity.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* clang-format off */
const struct word time_units[] = {
    { "us", 1e3 }, { "µs", 1e3 }, { "ms", 1e6 },
    { "", 1e9 }, { "s", 1e9 }, { "sec", 1e9 }, { "second", 1e9 }, { "seconds", 1e9 },
    { "m", 60e9 }, { "min", 60e9 }, { "minute", 60e9 }, { "minutes", 60e9 },
    { "h", 3600e9 }, { "hour", 3600e9 }, { "hours", 3600e9 },
    { "d", 86400e9 }, { "day", 86400e9 }, { "days", 86400e9 },
    { 0 },
};
/* clang-format on */

const struct word *word_find(const struct word *words, const char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    for (; words->name; words++) {
        size_t size = strlen(words->name);
        if (strncasecmp(words->name, text, size) == 0 && !text[size + strspn(text + size, spaces)])
            return words;
    }
    return NULL;
}

bool quantity_parse(const char *text, const struct word *units, double *result)
{
    char *end;
    double number = strtod(text, &end);
    const struct word *unit = end == text ? NULL : word_find(units, end);
    *result = unit ? number * unit->value : -1;
    return *result >= 0 && *result < 0x1p62;
}

bool quantity_parse_whole(const char *text, const struct word *units, uint64_t *result)
{
    double number;
    if (!quantity_parse(text, units, &number))
        return false;
    *result = (uint64_t)(number + 0.5); /* NOLINT(bugprone-incorrect-roundings): it is not negative. */
    return *result || number == 0;
}
