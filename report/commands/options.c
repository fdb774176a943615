#include "report/commands/options.h"

#include "common/base/quantity.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>

/* How the rows of every table of choices begin. */
struct choice {
    const char *name, *summary;
};

#define CHOICES(rows) .choices = (rows), .stride = sizeof *(rows)

struct option_row {
    const char *name;
    char letter;
    const char *value; /* Its name in the help. NULL: the option takes none. */
    const char *summary;
    unsigned commands;
    bool (*take)(const struct option_row *row, void *field, const char *text, struct error *err);
    size_t offset; /* Of the field in struct options. */
    const void *choices;
    size_t stride;
};

static struct choice choice_at(const struct option_row *row, size_t index)
{
    struct choice choice;
    memcpy(&choice, (const char *)row->choices + index * row->stride, sizeof choice);
    return choice;
}

/* Case, spaces around it, and "-" for "_" make no difference. */
static bool is_choice(const char *text, const char *name)
{
    for (text += strspn(text, " \t"); *name; text++, name++)
        if (tolower((unsigned char)*text) != (unsigned char)*name &&
            !(*text && strchr("-_ ", *text) && strchr("-_", *name)))
            return false;
    return !text[strspn(text, " \t")];
}

static bool take_row(const struct option_row *row, void *field, const char *text, struct error *err)
{
    char *all = NULL;
    const char *name;
    size_t index = 0;
    for (; (name = choice_at(row, index).name) && !is_choice(text, name); index++)
        all = reconcat(all, all ? all : "", all ? ", " : "", name, NULL);
    const void *chosen = (const char *)row->choices + index * row->stride;
    memcpy(field, &chosen, sizeof chosen);
    bool ok = name || error_set(err, "\"%s\" is not one of %s", text, all);
    free(all);
    return ok;
}

/* -m takes a mode in `record`, so here a mode stands for its default metric. */
static bool take_metric(const struct option_row *row, void *field, const char *text, struct error *err)
{
    for (const struct metric *metric = metrics; metric->name; metric++)
        if (metric_is_default(metric) && is_choice(text, metric_mode(metric)))
            return take_row(row, field, metric->name, err);
    return take_row(row, field, text, err);
}

static bool take_space(const struct option_row *row, void *field, const char *text, struct error *err)
{
    const struct memory_kind *kind;
    bool ok = take_row(row, &kind, text, err);
    *(enum space *)field = kind - memory_kinds;
    return ok;
}

#define TAKER(name)                                                                     \
    static bool name(__attribute__((unused)) const struct option_row *row, void *field, \
                     __attribute__((unused)) const char *text, __attribute__((unused)) struct error *err)

TAKER(take_flag)
{
    return *(bool *)field = true;
}

TAKER(take_text)
{
    *(const char **)field = text;
    return true;
}

TAKER(take_word)
{
    array_push((word_list *)field, text);
    return true;
}

TAKER(take_pattern)
{
    return patterns_add(field, text, err);
}

TAKER(take_category)
{
    return categories_add(field, text, err);
}

TAKER(take_rows)
{
    double rows = INFINITY;
    if (!is_choice(text, "all") &&
        (!quantity_parse(text, (struct word[]){ { "", 1 }, { 0 } }, &rows) || rows != floor(rows)))
        return error_set(err, "\"%s\" is not a number of rows, or \"all\"", text);
    *(size_t *)field = rows && rows < INT32_MAX ? (size_t)rows : INT32_MAX;
    return true;
}

TAKER(take_moment)
{
    return quantity_parse_whole(text, time_units, field) ||
           error_set(err, "\"%s\" is not a time such as 1.5, 200ms, 10m or 1d", text);
}

TAKER(take_end)
{
    return take_moment(row, field, text, err) && (*(uint64_t *)field || error_set(err, "the range is empty"));
}

TAKER(take_threshold)
{
    struct options *options = field;
    options->has_threshold =
        quantity_parse(text, (struct word[]){ { "", 1 }, { "%", 1 }, { 0 } }, &options->fail_above);
    return options->has_threshold || error_set(err, "\"%s\" is not a percentage such as 10%%", text);
}

#define AT(field) offsetof(struct options, field)
enum { FOR_FILES = FOR_REPORT | FOR_EXPORT | FOR_ANNOTATE | FOR_DIFF, FOR_ALL = FOR_FILES | FOR_TOP };

/* clang-format off */
static const struct option_row rows[] = {
    { "view", 'v', "VIEW", "what to show:", FOR_REPORT, take_row, AT(view), CHOICES(views) },
    { "format", 'f', "FORMAT", "what to write:", FOR_EXPORT, take_row, AT(format), CHOICES(formats) },
    { "format", 'f', "FORMAT", "what to write:", FOR_DIFF, take_row, AT(diff_format), CHOICES(diff_formats) },
    { "output", 'o', "FILE", "write there and not to stdout", FOR_FILES, take_text, .offset = AT(output) },
    { "fail-above", 0, "N%", "exit with 1 if the total grew by more than this", FOR_DIFF, take_threshold, .offset = 0 },
    { "metric", 'm', "METRIC", "what to measure:", FOR_ALL, take_metric, AT(query.metric), CHOICES(metrics) },
    { "memory", 0, "KIND", "which allocations:", FOR_ALL, take_space, AT(query.space), CHOICES(memory_kinds) },
    { "focus", 0, "REGEX", "keep only stacks through a matching function",
      FOR_ALL, take_pattern, .offset = AT(query.focus) },
    { "ignore", 0, "REGEX", "leave out stacks through a matching function",
      FOR_ALL, take_pattern, .offset = AT(query.ignore) },
    { "hide", 0, "REGEX", "take matching functions out of stacks; their callers pay",
      FOR_ALL, take_pattern, .offset = AT(query.hide) },
    { "thread", 0, "NAME", "only these threads: a glob, an id, or main",
      FOR_ALL, take_word, .offset = AT(query.threads) },
    { "process", 0, "NAME", "only these processes: a glob, an id, or rank:N",
      FOR_ALL, take_word, .offset = AT(query.processes) },
    { "timer", 0, "NAME", "only what ran inside this timer", FOR_ALL, take_word, .offset = AT(query.timers) },
    { "category", 0, "NAME=REGEX", "make a timer of the matching functions, from the samples",
      FOR_REPORT, take_category, .offset = AT(query.categories) },
    { "from", 0, "TIME", "start this far into the recording", FOR_FILES, take_moment, .offset = AT(query.from_ns) },
    { "to", 0, "TIME", "stop this far into the recording", FOR_FILES, take_end, .offset = AT(query.to_ns) },
    { "rows", 'n', "N", "this many rows, or all; the rest become [other]",
      FOR_ALL, take_rows, .offset = AT(query.rows) },
    { "own", 0, NULL, "charge libraries' cost to your code that called them",
      FOR_ALL, take_flag, .offset = AT(query.own) },
    { "raw", 0, NULL, "whole names, and no frame folded into its caller", FOR_ALL, take_flag, .offset = AT(query.raw) },
    { "debug-dir", 0, "DIR", "also look here for debug information",
      FOR_ALL, take_word, .offset = AT(query.debug_dirs) },
    { "source", 0, NULL, "put the source lines around each cost into the page",
      FOR_EXPORT, take_flag, .offset = AT(query.with_source) },
    { "source-dir", 0, "DIR", "also look here for source files",
      FOR_ANNOTATE | FOR_EXPORT, take_word, .offset = AT(query.source_dirs) },
    { "asm", 0, NULL, "show the instructions, with the source beside them", FOR_ANNOTATE, take_flag, .offset = AT(assembly) },
    { "suppressions", 0, "FILE", "leak:PATTERN lines for the view leaks and the metric lost",
      FOR_ALL, take_word, .offset = AT(query.suppressions) },
    { "pid", 'p', "PIDS", "sample these running processes, and keep no file", FOR_TOP, take_word, .offset = AT(pids) },
    { "interval", 'd', "SECONDS", "between screens (default: 1)", FOR_TOP, take_end, .offset = AT(interval_ns) },
    { "count", 0, "N", "stop after this many screens, or all", FOR_TOP, take_rows, .offset = AT(screens) },
    { "help", 'h', NULL, "show this help", FOR_ALL | FOR_CONTROL, take_flag, .offset = AT(help) },
};
/* clang-format on */

enum { FIRST_LONG = 256 }; /* What getopt_long() returns for row 0. */

static const struct option_row *row_for(unsigned command, int code)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (code && (rows[i].commands & command) && (code == rows[i].letter || code == FIRST_LONG + (int)i))
            return &rows[i];
    return NULL;
}

static bool take_option(struct options *options, unsigned command, int code, char **argv, struct error *err)
{
    const struct option_row *row = row_for(command, code == ':' || code == '?' ? optopt : code);
    if (code == ':')
        return error_set(err, "--%s needs a %s after it", row->name, row->value);
    if (code == '?' && optopt >= FIRST_LONG)
        return error_set(err, "--%s takes no value", row->name);
    if (code == '?')
        return optopt ? error_set(err, "unknown option -%c", optopt)
                      : error_set(err, "unknown option %s", argv[optind - 1]);
    struct error cause;
    return row->take(row, (char *)options + row->offset, optarg, &cause) ||
           error_set(err, "--%s: %s", row->name, cause.message);
}

/* An option that only some views heed chooses the first of them, and is never passed over in silence. */
static bool choose_view(struct options *options, unsigned command, struct error *err)
{
    const struct metric *metric = options->query.metric;
    bool needs_leaks =
        options->query.suppressions.count && (metric ? metric->column != COLUMN_LOST : command == FOR_REPORT);
    if (needs_leaks && command != FOR_REPORT)
        return error_set(err, "--suppressions is for the view leaks and the metric lost");
    for (const struct view *view = options->view ?: views; view->name; view++) {
        if ((!options->query.categories.count || view->has_timers) &&
            (!needs_leaks || view->show_profile == leaks_show)) {
            options->view = view;
            return true;
        }
        if (options->view)
            break;
    }
    if (needs_leaks && !options->query.categories.count)
        return error_set(err, "--suppressions is for the view leaks and the metric lost");
    return error_set(err, "--category is for the views categories, timing, timing-list and stats");
}

bool options_parse(struct options *options, unsigned command, int argc, char **argv, struct error *err)
{
    *options = (struct options){ .diff_format = diff_formats, .query.ask_servers = true };
    struct option longs[COUNT_OF(rows) + 1] = { 0 }, *next_long = longs;
    char letters[2 * COUNT_OF(rows) + 3] = "-:", *next_letter = letters + 2;
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!(row->commands & command))
            continue;
        *next_long++ = (struct option){ row->name, row->value != NULL, NULL, FIRST_LONG + (int)(row - rows) };
        if (row->letter)
            next_letter += sprintf(next_letter, "%c%s", row->letter, row->value ? ":" : "");
    }
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        if (code == 1)
            array_push(&options->arguments, optarg);
        else if (!take_option(options, command, code, argv, err))
            return false;
    }
    while (optind < argc)
        array_push(&options->arguments, argv[optind++]);
    if (!choose_view(options, command, err))
        return false;
    if (options->query.to_ns && options->query.to_ns <= options->query.from_ns)
        return error_set(err, "--to must be later than --from");
    return true;
}

void options_print_help(unsigned command, FILE *out)
{
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!(row->commands & command))
            continue;
        int width = row->letter ? fprintf(out, "  -%c, ", row->letter) : fprintf(out, "      ");
        width += fprintf(out, "--%s %s", row->name, row->value ? row->value : "");
        fprintf(out, "%*s%s\n", width < 27 ? 27 - width : 1, "", row->summary);
        struct choice choice;
        for (size_t i = 0; row->choices && (choice = choice_at(row, i)).name; i++)
            fprintf(out, "          %-17s%s\n", choice.name, choice.summary);
    }
}
