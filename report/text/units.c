#include "report/text/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const struct scale durations[] = { { "ns", 1 }, { "µs", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }, { 0 } };
static const struct scale sizes[] = {
    { "B", 1 }, { "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 }, { "PiB", 0x1p50 },
    { 0 }
};

const struct unit_info unit_table[UNIT_LIMIT] = {
    [UNIT_NANOSECONDS] = { "nanoseconds", durations },
    [UNIT_BYTES] = { "bytes", sizes },
    [UNIT_COUNT] = { "count", NULL },
};

static struct short_text grouped(const char *sign, uint64_t value)
{
    char digits[24];
    struct short_text result = { 0 };
    int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    char *to = result.text + snprintf(result.text, sizeof result.text, "%s", sign);
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return result;
}

/* Three significant digits. */
static struct short_text scaled(const char *sign, uint64_t value, const struct scale *scale)
{
    while (scale[1].name && (double)value >= scale[1].size - scale->size / 2)
        scale++;
    double number = (double)value / scale->size;
    int decimals = scale->size == 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%s%.*f %s", sign, decimals, decimals ? number : round(number),
             scale->name);
    return result;
}

static struct short_text with_sign(enum unit unit, int64_t value, const char *plus)
{
    const char *sign = value < 0 ? "-" : value ? plus : "";
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    if (unit == UNIT_NANOSECONDS && !value)
        return (struct short_text){ "0 ms" };
    return unit_table[unit].scales ? scaled(sign, size, unit_table[unit].scales) : grouped(sign, size);
}

struct short_text amount(enum unit unit, int64_t value)
{
    return with_sign(unit, value, "");
}

struct short_text duration(uint64_t ns)
{
    return amount(UNIT_NANOSECONDS, (int64_t)ns);
}

struct short_text byte_size(uint64_t bytes)
{
    return amount(UNIT_BYTES, (int64_t)bytes);
}

struct short_text plural(int64_t count, const char *short_noun)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.26s %.11s%s", amount(UNIT_COUNT, count).text, short_noun,
             count == 1 ? "" : "s");
    return result;
}

struct short_text signed_amount(enum unit unit, int64_t value)
{
    return with_sign(unit, value, "+");
}

struct short_text percentage(int64_t part, int64_t whole)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0.0);
    return result;
}

struct short_text signed_percentage(int64_t part, int64_t whole)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%s%.30s", part > 0 ? "+" : "", percentage(part, whole).text);
    return result;
}
