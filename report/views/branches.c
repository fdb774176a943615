/* branches.c: draws a tree of functions, for the views `tree` and `callers`. */
#include "report/text/text.h"
#include "report/views/parts.h"

enum {
    LEVEL_WIDTH = 3,
    MOST_LEVELS = 40, /* Drawn at once, where the width sets no limit. */
};

/* A node whose children are being drawn. */
struct level {
    uint32_t node, next;
    int64_t left;  /* The total of the children that are still to come. */
    size_t indent; /* Of the children. */
    bool branches; /* An only child goes straight below its parent, so that a deep stack stays on the screen.
                    */
};

struct drawing {
    const struct stacks *tree;
    const bool *shown;
    int64_t least_other;
    bool with_self;
    struct terminal terminal;
    int amount_width;
    ARRAY(struct level) levels;
    ARRAY(bool) lines; /* For each level of indentation, whether its line goes on below. */
};

static void draw_row(struct drawing *drawing, const char *name, int64_t total, int64_t self, bool branch)
{
    const struct terminal *terminal = &drawing->terminal;
    enum unit unit = drawing->tree->metric->unit;
    size_t used = 0;
    for (int column = 0; column <= drawing->with_self; column++) {
        struct short_text text =
            column && !self ? (struct short_text){ "" } : amount(unit, column ? self : total);
        fprintf(terminal->out, "%*s%s", drawing->amount_width - (int)text_width(text.text), "", text.text);
        if (!column)
            terminal_print(terminal, share_style(drawing->with_self ? self : total, drawing->tree->total),
                           "%8s", percentage(total, drawing->tree->total).text);
        used += drawing->amount_width + (column ? 0 : 8);
    }
    size_t room = terminal->width - used - 2, levels = room / 2 / LEVEL_WIDTH;
    levels = MIN(levels, MOST_LEVELS);
    size_t count = drawing->lines.count, first = count > levels ? count - levels : 0;
    terminal_style(terminal, STYLE_DIM);
    fputs(first ? " …" : "  ", terminal->out);
    for (size_t i = first; i < count; i++) {
        bool goes_on = drawing->lines.items[i];
        fputs(branch && i + 1 == count ? (goes_on ? "├─ " : "└─ ") : (goes_on ? "│  " : "   "),
              terminal->out);
    }
    terminal_style(terminal, STYLE_PLAIN);
    text_print_fitted(terminal->out, name, room - (count - first) * LEVEL_WIDTH);
    fputc('\n', terminal->out);
}

static bool is_shown(const struct drawing *drawing, uint32_t parent, uint32_t child)
{
    return child < drawing->tree->nodes.items[parent].end && drawing->shown[child];
}

/* Whether anything is drawn for the children from `child` on, whose total is `left`. */
static bool draws_more(const struct drawing *drawing, uint32_t parent, uint32_t child, int64_t left)
{
    return is_shown(drawing, parent, child) || (left && (!parent || left >= drawing->least_other));
}

static void enter(struct drawing *drawing, uint32_t id)
{
    const struct stack_node *node = &drawing->tree->nodes.items[id];
    struct level level = { .node = id, .next = id + 1, .left = node->total - node->self };
    if (is_shown(drawing, id, id + 1))
        level.branches = draws_more(drawing, id, node[1].end, level.left - node[1].total);
    else if (id && (!drawing->with_self || drawing->least_other))
        return;                               /* Its total says as much as a lone "[other]" would. */
    if (!drawing->with_self && !node->parent) /* The functions are a list, with their callers set in. */
        level.branches = id != 0;
    level.indent = drawing->lines.count + level.branches;
    array_push(&drawing->levels, level);
}

static void draw_headings(struct drawing *drawing)
{
    const struct stacks *tree = drawing->tree;
    int widest = (int)strlen(amount(tree->metric->unit, tree->total).text);
    drawing->amount_width = 2 + (tree->metric->unit == UNIT_COUNT && widest > 8 ? widest : 8);
    terminal_print(&drawing->terminal, STYLE_DIM, "%*s%8s%*s  %s\n", drawing->amount_width,
                   drawing->with_self ? "total" : "cost", "", drawing->with_self ? drawing->amount_width : 0,
                   drawing->with_self ? "self" : "",
                   drawing->with_self ? "function" : "function and its callers");
}

void branches_draw(const struct stacks *tree, const bool *shown, int64_t least_other, enum branches_kind kind,
                   FILE *out)
{
    struct drawing *drawing = &(struct drawing){ .tree = tree,
                                                 .shown = shown,
                                                 .least_other = least_other,
                                                 .with_self = kind == BRANCHES_CALLEES,
                                                 .terminal = terminal_of(out) };
    print_heading(tree, &drawing->terminal, NULL);
    draw_headings(drawing);
    array_reserve(&drawing->lines, 1);
    for (enter(drawing, 0); drawing->levels.count;) {
        struct level *level = &drawing->levels.items[drawing->levels.count - 1];
        if (!draws_more(drawing, level->node, level->next, level->left)) {
            drawing->levels.count--;
            continue;
        }
        uint32_t id = is_shown(drawing, level->node, level->next) ? level->next : 0;
        const struct stack_node *node = &tree->nodes.items[id];
        int64_t total = id ? node->total : level->left;
        level->left -= total;
        level->next = node->end;
        drawing->lines.count = level->indent - level->branches;
        if (level->branches)
            array_push(&drawing->lines, draws_more(drawing, level->node, level->next, level->left));
        draw_row(drawing, id ? stacks_name(tree, id) : "[other]", total, id ? node->self : total,
                 level->branches);
        if (id)
            enter(drawing, id);
    }
    array_free(&drawing->levels);
    array_free(&drawing->lines);
}
