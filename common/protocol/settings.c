#include "common/protocol/settings.h"

#include "common/base/array.h"
#include "common/base/quantity.h"

#include <stdio.h>

enum { MAX_RATE_HZ = 10000 };
#define SHORTEST_ROTATION_NS UINT64_C(100000000)
#define LONGEST_ROTATION_NS (UINT64_C(365) * 86400 * 1000000000)
#define MAX_SAMPLE_BYTES ((uint64_t)1 << 32)

static bool parse_quantity(const char *text, const struct word *units, uint64_t most, uint64_t *result)
{
    return quantity_parse_whole(text, units, result) && *result <= most;
}

static bool parse_modes(const char *text, void *field, struct error *err)
{
    struct bytes bad;
    if (modes_parse(text, field, &bad))
        return true;
    char valid[128] = "";
    for (const struct mode_info *info = mode_table; info->name; info++)
        snprintf(valid + strlen(valid), sizeof valid - strlen(valid), "%s%s", *valid ? ", " : "", info->name);
    return error_set(err, "Bad profiling mode: \"%.*s\" (the modes are %s)",
                     (int)(bad.size < 200 ? bad.size : 200), (const char *)bad.data, valid);
}

static bool parse_text(const char *text, void *field, struct error *err)
{
    (void)err;
    *(const char **)field = text;
    return true;
}

static bool parse_rate(const char *text, void *field, struct error *err)
{
    static const struct word units[] = { { "", 1 }, { "hz", 1 }, { "k", 1000 }, { "khz", 1000 }, { 0 } };
    return (parse_quantity(text, units, MAX_RATE_HZ, field) && *(uint64_t *)field) ||
           error_set(err, "\"%s\" is not a rate from 1 to %d samples a second", text, MAX_RATE_HZ);
}

static bool parse_size(const char *text, void *field, struct error *err)
{
    static const struct word units[] = {
        { "", 1 },
        { "b", 1 },
        { "bytes", 1 },
        { "k", 1 << 10 },
        { "kb", 1 << 10 },
        { "kib", 1 << 10 },
        { "m", 1 << 20 },
        { "mb", 1 << 20 },
        { "mib", 1 << 20 },
        { "g", 1 << 30 },
        { "gb", 1 << 30 },
        { "gib", 1 << 30 },
        { 0 },
    };
    return parse_quantity(text, units, MAX_SAMPLE_BYTES, field) ||
           error_set(err, "\"%s\" is not a size from 0 to 4G, such as 512k", text);
}

static bool parse_period(const char *text, void *field, struct error *err)
{
    const uint64_t *ns = field;
    return (parse_quantity(text, time_units, LONGEST_ROTATION_NS, field) &&
            (!*ns || *ns >= SHORTEST_ROTATION_NS)) ||
           error_set(err, "\"%s\" is not a time from 100ms to 365d, such as 10m", text);
}

static bool parse_count(const char *text, void *field, struct error *err)
{
    static const struct word units[] = { { "", 1 }, { 0 } };
    const uint64_t *count = field;
    return (parse_quantity(text, units, INT32_MAX, field) && *count &&
            (double)*count == strtod(text, NULL)) ||
           error_set(err, "\"%s\" is not a number of files, from 1 up", text);
}

static bool parse_switch(const char *text, void *field, struct error *err)
{
    static const struct word words[] = { { "1", 1 },  { "yes", 1 },   { "true", 1 }, { "on", 1 }, { "0", 0 },
                                         { "no", 0 }, { "false", 0 }, { "off", 0 },  { 0 } };
    const struct word *word = word_find(words, text);
    if (!word)
        return error_set(err, "\"%s\" is neither 0 nor 1", text);
    *(bool *)field = word->value != 0;
    return true;
}

static bool parse_clock(const char *text, void *field, struct error *err)
{
    static const struct word words[] = { { "auto", CLOCK_CHOICE_AUTO },
                                         { "thread", CLOCK_CHOICE_THREAD },
                                         { "process", CLOCK_CHOICE_PROCESS },
                                         { 0 } };
    const struct word *word = word_find(words, text);
    if (!word)
        return error_set(err, "\"%s\" is not a clock (the clocks are auto, thread, process)", text);
    *(enum clock_choice *)field = (enum clock_choice)word->value;
    return true;
}

#define FIELD(parser, name) .parse = (parser), .offset = offsetof(struct settings, name)

const struct setting setting_table[] = {
    { "RINGPROF_MODE", "mode", 'm', "MODES", .summary = "what to record, as a comma list (default: time)",
      FIELD(parse_modes, modes), .is_list = true },
    { "RINGPROF_OUTPUT", "output", 'o', "FILE",
      .summary = "the profile: %e program, %p pid, %h host, %r rank (default: %e.%p.rprof)",
      FIELD(parse_text, output) },
    { "RINGPROF_RATE", "rate", 'F', "HZ", .summary = "samples per second of a thread's time (default: 1000)",
      FIELD(parse_rate, rate_hz) },
    { "RINGPROF_CLOCK", "clock", 0, "CLOCK",
      .summary = "thread, process, or auto: thread, plus the perf clock (default)",
      FIELD(parse_clock, clock) },
    { "RINGPROF_THREADS", "threads", 0, "GLOBS",
      .summary = "the threads that time_thread lists; main is the first", FIELD(parse_text, threads) },
    { "RINGPROF_CHILDREN", "no-children", .implied = "0", .summary = "leave out child processes",
      FIELD(parse_switch, children) },
    { "RINGPROF_ARGS", "args", .implied = "1", .summary = "store each process's arguments",
      FIELD(parse_switch, arguments) },
    { "RINGPROF_SAMPLE_BYTES", "sample-bytes", 0, "SIZE",
      .summary = "mean bytes between sampled allocations, such as 512k (default: 0, all)",
      FIELD(parse_size, sample_bytes) },
    { "RINGPROF_TIMERS", "timers", 0, "LIST", .summary = "switch named timers off and on, as in -parse,+emit",
      FIELD(parse_text, timers), .is_list = true },
    { "RINGPROF_MONITOR", "monitor", 0, "FILES",
      .summary = "monitors to run on the live events: .c or .so files", FIELD(parse_text, monitors),
      .is_list = true },
    { "RINGPROF_PAUSED", "paused", .implied = "1", .summary = "wait for `ringprof control start`",
      FIELD(parse_switch, paused) },
    { "RINGPROF_DURATION", "duration", 0, "TIME",
      .summary = "stop recording after so long, such as 10s; the program runs on",
      FIELD(parse_period, duration_ns) },
    { "RINGPROF_ROTATE", "rotate", 0, "TIME", .summary = "begin a new file this often, such as 10m",
      FIELD(parse_period, rotate_ns) },
    { "RINGPROF_KEEP", "keep", 0, "N", .summary = "with --rotate: delete all but the newest N files",
      FIELD(parse_count, keep) },
    { 0 },
};

bool setting_parse(const struct setting *setting, const char *text, const char *source,
                   struct settings *settings, struct error *err)
{
    /* An empty value is the default, except that no modes means no profile. */
    bool is_mode = setting->parse == parse_modes;
    if ((!is_mode && !text[strspn(text, " \t\r\n")]) ||
        setting->parse(text, (char *)settings + setting->offset, err))
        return true;
    if (!is_mode)
        error_prefix(err, source);
    return false;
}

bool settings_from_environment(struct settings *settings, struct error *err)
{
    *settings = (struct settings){ .modes = MODE_TIME, .rate_hz = 1000, .children = true };
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        const char *text = getenv(setting->variable);
        if (text && !setting_parse(setting, text, setting->variable, settings, err))
            return false;
    }
    return !settings->keep || settings->rotate_ns ||
           error_set(err, "--keep (RINGPROF_KEEP) needs --rotate (RINGPROF_ROTATE)");
}
