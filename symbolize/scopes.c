#include "symbolize/scopes.h"

#include "common/base/intern.h"
#include "symbolize/support/spans.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20, DEEPEST = 100 }; /* Python refuses deeper indentation. */

struct scope {
    char *name;          /* Whole. */
    uint32_t parent;     /* Counts from 1. */
    uint32_t first_line; /* Of its first decorator. */
    uint32_t indent;
    bool is_class;
};

/* From this line on, code is in that scope. */
struct change {
    uint64_t line;
    uint32_t scope;
    uint32_t defined; /* The scope whose heading is here, or 0. */
};

struct file {
    ARRAY(struct scope) scopes;
    ARRAY(struct change) changes;
};

struct scanner {
    const char *at;
    uint32_t line;
};

static void skip_string(struct scanner *in)
{
    char quotes[] = { *in->at, *in->at, *in->at, '\0' };
    size_t length = strncmp(in->at, quotes, 3) == 0 ? 3 : 1;
    for (in->at += length; *in->at && strncmp(in->at, quotes, length) != 0; in->at++) {
        in->at += *in->at == '\\' && in->at[1];
        in->line += *in->at == '\n';
    }
    in->at += *in->at ? length : 0;
}

/* Goes to the start of the line after the statement. Returns whether that ended in a colon. */
static bool skip_statement(struct scanner *in)
{
    char last = '\0';
    for (int brackets = 0; *in->at;) {
        char next = *in->at;
        if (next == '"' || next == '\'')
            skip_string(in);
        else
            in->at += next == '#' ? strcspn(in->at, "\n") : 1;
        in->line += next == '\n';
        if (next == '\n' && brackets <= 0 && last != '\\')
            break;
        brackets += (strchr("([{", next) != NULL) - (strchr(")]}", next) != NULL);
        if (!strchr("# \t\r\n\f", next))
            last = next;
    }
    return last == ':';
}

static bool skip_word(const char **text, const char *word)
{
    size_t length = strlen(word),
           spaces = strncmp(*text, word, length) == 0 ? strspn(*text + length, " \t") : 0;
    *text += spaces ? length + spaces : 0;
    return spaces;
}

static char *name_in(const struct file *file, uint32_t id, const char *name, size_t length)
{
    const struct scope *scope = &file->scopes.items[id];
    return text_format("%s%s%.*s", scope->name,
                       !id               ? ""
                       : scope->is_class ? "."
                                         : ".<locals>.",
                       (int)length, name);
}

static void scan(struct file *file, const char *text)
{
    uint32_t current = 0, depth = 0, decorated = 0;
    for (struct scanner in = { text, 1 }; *in.at;) {
        uint32_t indent = strspn(in.at, " \t"), line = in.line;
        const char *words = in.at + indent;
        bool is_blank = strchr("#\r\n\f", *words), has_block = skip_statement(&in);
        if (is_blank)
            continue;
        for (; current && indent <= file->scopes.items[current].indent; depth--)
            current = file->scopes.items[current].parent;
        struct change change = { line, current, 0 };
        skip_word(&words, "async");
        bool is_class = skip_word(&words, "class");
        if ((is_class || skip_word(&words, "def")) && depth++ < DEEPEST) {
            array_push(&file->scopes,
                       (struct scope){ name_in(file, current, words, strcspn(words, " \t(:\\\n")), current,
                                       decorated ?: line, indent, is_class });
            current = file->scopes.count - 1;
            change = (struct change){ decorated ?: line, has_block ? change.scope : current, current };
            while (file->changes.items[file->changes.count - 1].line >= change.line)
                file->changes.count--;
        }
        decorated = *words == '@' ? decorated ?: line : 0;
        const struct change *last = &file->changes.items[file->changes.count - 1];
        if (last->defined || change.defined || last->scope != change.scope)
            array_push(&file->changes, change);
    }
}

static void read_file(struct file *file, const char *path)
{
    array_push(&file->scopes, (struct scope){ .name = "" });
    array_push(&file->changes, (struct change){ 0 });
    struct stat status;
    if (*path != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    char *text = xcalloc(status.st_size + 1, 1);
    if (read(fd, text, status.st_size) > 0)
        scan(file, text);
    free(text);
    close(fd);
}

char *scopes_qualify(const char *path, uint32_t line, const char *name)
{
    static struct intern paths;
    static ARRAY(struct file) files;
    uint32_t id = intern_add(&paths, path);
    array_extend(&files, id + 1);
    struct file *file = &files.items[id];
    if (!file->scopes.count)
        read_file(file, path);
    size_t count = count_up_to(file->changes.items, file->changes.count, sizeof(struct change), line);
    if (strcmp(name, "<module>") == 0)
        return NULL;
    const struct change *change = &file->changes.items[count - 1];
    const struct scope *defined = &file->scopes.items[change->defined];
    if (*name == '<') /* A lambda or a comprehension. */
        return name_in(file, change->scope, name, strlen(name));
    const char *dot = strrchr(defined->name, '.');
    return defined->first_line == line && strcmp(dot ? dot + 1 : defined->name, name) == 0
               ? xstrdup(defined->name)
               : NULL;
}
