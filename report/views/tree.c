#include "report/views/parts.h"
#include "report/views/views.h"

static int largest_first(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The `count` nodes with the largest totals. Among equals the earlier wins, so a parent comes before its
 * child. */
static void show_largest(const struct stacks *tree, size_t count, bool *shown)
{
    int64_t least = 0;
    size_t equals = 0;
    if (count < tree->nodes.count - 1) {
        int64_t *totals = XNEWVEC(int64_t, tree->nodes.count);
        for (size_t id = 0; id < tree->nodes.count; id++)
            totals[id] = tree->nodes.items[id].total;
        qsort(totals + 1, tree->nodes.count - 1, sizeof *totals, largest_first);
        least = totals[count];
        while (equals < count && totals[count - equals] == least)
            equals++;
        free(totals);
    }
    for (size_t id = 1; id < tree->nodes.count; id++) {
        int64_t total = tree->nodes.items[id].total;
        shown[id] = total > least || (total == least && equals);
        equals -= shown[id] && total == least;
    }
}

void tree_show(const struct stacks *tree, FILE *out)
{
    bool *shown = xcalloc(tree->nodes.count, sizeof *shown);
    int64_t least = 0;
    if (tree->query->rows) {
        show_largest(tree, tree->query->rows, shown);
    } else {
        least = (tree->total + LEAST_SHARE - 1) / LEAST_SHARE;
        for (size_t id = 1; id < tree->nodes.count; id++)
            shown[id] = tree->nodes.items[id].total >= least;
    }
    branches_draw(tree, shown, least, BRANCHES_CALLEES, out);
    free(shown);
}
