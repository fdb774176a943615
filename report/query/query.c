#include "report/query/query.h"

#include "common/format/modes.h"

bool query_narrows(const struct query *query)
{
    return query->focus.count || query->ignore.count || query->threads.count || query->processes.count ||
           query->timers.count || query->from_ns || query->to_ns;
}

const struct metric *query_next_metric(const struct query *query, const struct profile *profile,
                                       const struct metric *previous)
{
    if (query->metric || query->space != SPACE_HEAP)
        return previous ? NULL : query->metric ?: metric_of(COLUMN_BYTES);
    return metric_next_default(profile->modes, previous);
}

const struct metric *query_metric(const struct query *query, const struct profile *profile)
{
    return query_next_metric(query, profile, NULL) ?: metrics;
}

static const char *add_option(struct profile *profile, const char *text, const char *name, const char *value)
{
    const char *quote =
        value && value[strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-:.,")]
            ? "'"
            : "";
    return profile_format(profile, "%s%s--%s%s%s%s%s", text, *text ? " " : "", name, value ? " " : "", quote,
                          value ?: "", quote);
}

const char *query_text(const struct query *query, struct profile *profile)
{
    const char *text = query->space ? add_option(profile, "", "memory", memory_kinds[query->space].name) : "";
    const struct {
        const char *name;
        const word_list *words;
    } choices[] = { { "process", &query->processes },
                    { "thread", &query->threads },
                    { "timer", &query->timers },
                    { "suppressions", &query->suppressions } };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        array_each(word, choices[i].words)
            text = add_option(profile, text, choices[i].name, *word);
    const struct {
        const char *name;
        const pattern_list *patterns;
    } lists[] = { { "focus", &query->focus }, { "ignore", &query->ignore }, { "hide", &query->hide } };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_each(pattern, lists[i].patterns)
            text = add_option(profile, text, lists[i].name, pattern->text);
    if (query->from_ns)
        text =
            add_option(profile, text, "from", profile_format(profile, "%.9g", (double)query->from_ns / 1e9));
    if (query->to_ns)
        text = add_option(profile, text, "to", profile_format(profile, "%.9g", (double)query->to_ns / 1e9));
    if (query->rows && query->rows < INT32_MAX)
        text = add_option(profile, text, "rows", profile_format(profile, "%zu", query->rows));
    text = query->own ? add_option(profile, text, "own", NULL) : text;
    return query->raw ? add_option(profile, text, "raw", NULL) : text;
}

/* As expressions, "[lost]" would match any name with one of those letters, and "operator||" any name at all.
 */
const char *patterns_plain_text(size_t index)
{
    static const char *const others[] = { STAND_IN_NAMES, "operator||", "operator|=", "operator()",
                                          "operator[]",   "operator++", "operator+",  "operator*",
                                          "operator^",    "operator->*" };
    if (index < MARKER_LIMIT)
        return marker_names[index];
    return index - MARKER_LIMIT < COUNT_OF(others) ? others[index - MARKER_LIMIT] : NULL;
}

static size_t plain_size(const char *text)
{
    const char *plain;
    for (size_t i = 0; (plain = patterns_plain_text(i)); i++)
        if (strncmp(text, plain, strlen(plain)) == 0)
            return strlen(plain);
    return strcmp(text, "operator|") == 0 ? strlen(text) : 0;
}

/* The caller frees the result. */
static char *quote_plain_texts(const char *text)
{
    char *quoted = xmalloc(2 * strlen(text) + 1), *to = quoted;
    for (size_t left = 0; *text; left -= left > 0) {
        left = left ?: plain_size(text);
        if (left ? strchr("[()|+*^", *text) != NULL : *text == '\\' && text[1])
            *to++ = left ? '\\' : *text++;
        *to++ = *text++;
    }
    *to = 0;
    return quoted;
}

/* What makes a name that was copied from a report no valid expression. */
static bool has_name_syntax(const char *text)
{
    static const char *const signs[] = { "[]",       "{lambda", "{unnamed", "{{closure}}",
                                         "{closure", "{impl",   "{shim",    "(*)" };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

bool patterns_add(pattern_list *patterns, const char *text, struct error *err)
{
    if (!*text)
        return error_set(err, "an empty pattern would match every function");
    struct pattern pattern = { text, XNEW(regex_t) };
    char *quoted = quote_plain_texts(text);
    int problem = regcomp(pattern.regex, quoted, REG_EXTENDED | REG_NOSUB);
    free(quoted);
    if (problem) {
        char reason[128];
        regerror(problem, pattern.regex, reason, sizeof reason);
        free(pattern.regex);
        pattern.regex = NULL;
        if (!has_name_syntax(text))
            return error_set(err, "\"%s\" is not a regular expression: %s", text,
                             *text == '*' ? "it needs no * to match a part of a name" : reason);
    }
    array_push(patterns, pattern);
    return true;
}

static bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->regex)
        return strstr(name, pattern->text);
    return strcmp(pattern->text, name) == 0 || regexec(pattern->regex, name, 0, NULL, 0) == 0;
}

bool patterns_match(const pattern_list *patterns, const char *name)
{
    array_each(pattern, patterns)
        if (pattern_matches(pattern, name))
            return true;
    return false;
}

bool categories_add(category_list *categories, const char *text, struct error *err)
{
    const char *rest = text, *equals = strchr(text, '=');
    struct bytes name;
    if (!equals || !list_next(&rest, "=", &name) || rest != equals || !equals[1 + strspn(equals + 1, " ")])
        return error_set(err, "\"%s\" is not NAME=REGEX, such as gc='^gc_|_collect$'", text);
    struct category *found = NULL;
    array_each(category, categories)
        if (strlen(category->name) == name.size && memcmp(category->name, name.data, name.size) == 0)
            found = category;
    if (!found) {
        array_push(categories, (struct category){ .name = xstrndup(name.data, name.size) });
        found = &categories->items[categories->count - 1];
    }
    return patterns_add(&found->patterns, equals + 1 + strspn(equals + 1, " "), err);
}
