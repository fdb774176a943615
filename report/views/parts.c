#include "report/views/parts.h"

#include "report/names/charge.h"
#include "report/text/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

void print_heading(const struct stacks *stacks, const struct terminal *terminal, const char *more)
{
    const struct metric *metric = stacks->metric;
    enum space space = metric->charge == CHARGE_ALLOCATION ? stacks->query->space : SPACE_HEAP;
    terminal_print(terminal, STYLE_BOLD, "%c%s%s%s: %s%s", toupper(metric->title[0]), metric->title + 1,
                   space ? ", " : "", space ? memory_kinds[space].name : "",
                   stacks->estimated ? "about " : "", amount(metric->unit, stacks->total).text);
    if (more)
        fputs(more, terminal->out);
    else if (metric->unit != UNIT_COUNT && unit_count(metric->unit, stacks->total) >= 1000)
        terminal_print(terminal, STYLE_DIM, " (%" PRId64 " %s)", unit_count(metric->unit, stacks->total),
                       metric->unit == UNIT_BYTES ? "B" : "ms");
    fputc('\n', terminal->out);
}

void print_table(const struct stacks *stacks, struct table *table, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    print_heading(stacks, &terminal, NULL);
    table_print(table, &terminal);
}

enum style share_style(int64_t value, int64_t total)
{
    return value > total / 5 ? STYLE_RED : value > total / 20 ? STYLE_YELLOW : STYLE_PLAIN;
}

void table_share(struct table *table, const struct stacks *stacks, int64_t value)
{
    table_cell(table, STYLE_PLAIN, value ? amount(stacks->metric->unit, value).text : "");
    table_cell(table, share_style(value, stacks->total), value ? percentage(value, stacks->total).text : "");
}

static const char *short_path(const char *path)
{
    static char here[PATH_MAX];
    if (!*here && !getcwd(here, sizeof here))
        strcpy(here, "/");
    size_t length = strlen(here);
    if (length > 1 && strncmp(path, here, length) == 0 && path[length] == '/' && !strstr(path, "/../"))
        return path + length + 1;
    return path_last_part(path);
}

const char *place_text(struct profile *profile, uint32_t id, const char *file, uint32_t line)
{
    const struct function *function = &profile->functions.items[id];
    if (*file)
        return line ? profile_format(profile, "%s:%u", short_path(file), line) : short_path(file);
    /* The name of a function with no symbol already says which module it is in. */
    return *function->linkage ? profile->modules.items[function->module].name : "";
}

uint32_t *hottest_frames(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    int64_t *selves = xcalloc(profile->frames.count, sizeof *selves);
    array_each(node, &stacks->nodes)
        selves[node->frame] += node->self;
    uint32_t *hottest = xcalloc(profile->functions.count, sizeof *hottest);
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (frame->line && selves[id] > selves[hottest[frame->function]])
            hottest[frame->function] = id;
    }
    free(selves);
    return hottest;
}

const char *hottest_place(struct profile *profile, const uint32_t *hottest, uint32_t id)
{
    const struct frame *frame = &profile->frames.items[hottest[id]];
    const struct function *function = &profile->functions.items[id];
    return hottest[id] ? place_text(profile, id, frame->file, frame->line)
                       : place_text(profile, id, function->file, function->line);
}

/* In a stripped libc, it is the nameless function below the outermost one. */
static bool starts_threads(const struct stacks *stacks, uint32_t node)
{
    const struct stack_node *nodes = stacks->nodes.items;
    const struct function *functions = stacks->profile->functions.items;
    uint32_t caller = nodes[node].parent;
    return strcmp(stacks_name(stacks, node), "start_thread") == 0 ||
           (caller && !nodes[caller].parent && functions[nodes[node].function].origins & ORIGIN_PLUMBING &&
            functions[nodes[caller].function].origins & ORIGIN_STANDARD);
}

/* Only start-up code comes before it. */
static bool is_first_script(const struct stacks *stacks, uint32_t node)
{
    const struct stack_node *nodes = stacks->nodes.items;
    const struct function *functions = stacks->profile->functions.items;
    if (!function_is_script(stacks->profile, &functions[nodes[node].function]))
        return false;
    do
        node = nodes[node].parent;
    while (node && functions[nodes[node].function].origins & ORIGIN_STANDARD);
    return !node;
}

bool is_entry_point(const struct stacks *stacks, uint32_t node)
{
    uint32_t parent = stacks->nodes.items[node].parent;
    return !parent ||
           (!stacks->query->raw && (strcmp(stacks_name(stacks, node), "main") == 0 ||
                                    starts_threads(stacks, parent) || is_first_script(stacks, node)));
}

struct bar_text bar(int64_t value, int64_t most, int width)
{
    static const char *const ends[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
    struct bar_text result;
    char *to = result.text;
    double share = value <= 0 ? 0 : value >= most ? 1 : (double)value / (double)most;
    int eighths = (int)(share * width * 8);
    for (; eighths >= 8; eighths -= 8)
        to = stpcpy(to, "█");
    stpcpy(to, ends[eighths]);
    return result;
}
