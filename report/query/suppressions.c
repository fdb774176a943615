/* suppressions.c: the files of "leak:PATTERN" lines that LeakSanitizer and heaptrack read. */
#include "report/query/leaks.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

struct suppressions {
    ARRAY(char *) globs;
    struct idmap answers; /* By interned text: 1 for no, 2 for yes. */
};

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = 0;
    return text;
}

/* A pattern matches anywhere in a name unless "^" or "$" ties it to an end, and only "*" is a wildcard. */
static char *glob_for(const char *pattern)
{
    char *glob = xmalloc(2 * strlen(pattern) + 3), *to = glob;
    if (*pattern == '^')
        pattern++;
    else
        *to++ = '*';
    for (; *pattern && strcmp(pattern, "$") != 0; pattern++) {
        if (strchr("?[\\", *pattern))
            *to++ = '\\';
        *to++ = *pattern;
    }
    stpcpy(to, *pattern ? "" : "*");
    return glob;
}

static bool take_line(struct suppressions *suppressions, char *line)
{
    line = trim(strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
    char *colon = strchr(line, ':');
    if (!*line || *line == '#')
        return true;
    if (!colon || colon[1] == ':')
        return false;
    *colon = 0;
    const char *pattern = trim(colon + 1);
    if (*pattern && strcasecmp(trim(line), "leak") == 0) /* Other kinds are for other sanitizers. */
        array_push(&suppressions->globs, glob_for(pattern));
    return *pattern;
}

static bool read_file(struct suppressions *suppressions, const char *path, struct error *err)
{
    FILE *in = fopen(path, "re");
    if (!in)
        return error_set(err, "cannot open %s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (size_t number = 1; ok && getline(&line, &capacity, in) >= 0; number++)
        for (char *rest = line; ok && rest;)
            ok = take_line(suppressions, strsep(&rest, "\r")) ||
                 error_set(err, "%s:%zu: expected leak:PATTERN", path, number);
    if (ok && ferror(in))
        ok = error_set(err, "cannot read %s: %s", path, strerror(errno));
    free(line);
    fclose(in);
    return ok;
}

static bool matches_text(struct suppressions *suppressions, const char *text, bool demangle)
{
    uint32_t *answer = idmap_at(&suppressions->answers, demangle, (uintptr_t)text);
    if (!*answer) {
        char *whole = demangle && *text ? symbol_name_whole(text) : NULL;
        const char *name = whole ?: text;
        bool found = false;
        array_each(glob, &suppressions->globs)
            found = found || (*name && fnmatch(*glob, name, 0) == 0);
        *answer = 1 + found;
        free(whole);
    }
    return *answer == 2;
}

static bool matches_location(struct suppressions *suppressions, const struct profile *profile,
                             const struct location *location)
{
    bool found = matches_text(suppressions, profile->modules.items[location->module].path, false);
    for (uint32_t i = 0; !found && i < location->count; i++) {
        const struct frame *frame = location_frame(profile, location, i);
        const struct function *function = &profile->functions.items[frame->function];
        found = matches_text(suppressions, function->name, false) ||
                matches_text(suppressions, function->linkage, true) ||
                matches_text(suppressions, frame->file, false);
    }
    return found;
}

bool *suppressions_apply(const word_list *paths, const struct profile *profile, struct error *err)
{
    struct suppressions suppressions = { 0 };
    bool ok = true;
    array_each(path, paths)
        ok = ok && read_file(&suppressions, *path, err);
    bool *locations = xcalloc(profile->locations.count, sizeof *locations);
    bool *suppressed = ok ? xcalloc(profile->nodes.nodes.count, sizeof *suppressed) : NULL;
    bool has_patterns = ok && suppressions.globs.count;
    for (size_t id = 1; has_patterns && id < profile->locations.count; id++)
        locations[id] = matches_location(&suppressions, profile, &profile->locations.items[id]);
    for (size_t id = 1; has_patterns && id < profile->nodes.nodes.count; id++) {
        const struct tree_node *node = &profile->nodes.nodes.items[id];
        suppressed[id] = suppressed[node->parent] || locations[node->key];
    }
    free(locations);
    array_each(glob, &suppressions.globs)
        free(*glob);
    array_free(&suppressions.globs);
    idmap_free(&suppressions.answers);
    return suppressed;
}
