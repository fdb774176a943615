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

/* As an expression, "[lost]" would match any name with one of those letters. */
static bool is_bracketed_name(const char *text)
{
    for (unsigned marker = 0; marker < MARKER_LIMIT; marker++)
        if (strcmp(text, marker_names[marker]) == 0)
            return true;
    return strcmp(text, JIT_NAME) == 0;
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
    struct pattern pattern = { text, is_bracketed_name(text) ? NULL : XNEW(regex_t) };
    int problem = pattern.regex ? regcomp(pattern.regex, text, REG_EXTENDED | REG_NOSUB) : 0;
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
