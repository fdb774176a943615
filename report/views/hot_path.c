/* hot_path.c: the heaviest chain of calls in one line, for all threads or for a cluster of them. */
#include "report/text/text.h"
#include "report/views/parts.h"

enum { PATH_WIDTH = 110, CLUSTER_NAME_WIDTH = 40 };

/* Follows the heaviest call for as long as it outweighs its caller's own cost, and is a fair part of the
 * whole. */
static uint32_t hottest_path_end(const struct stacks *stacks)
{
    const struct stack_node *nodes = stacks->nodes.items;
    uint32_t end = 1; /* A marker with nothing inside is no path. */
    while (end < stacks->nodes.count && function_is_marker(nodes[end].function) && nodes[end].end == end + 1)
        end++;
    if (end == stacks->nodes.count)
        return 0;
    while (nodes[end].end > end + 1 &&
           nodes[end + 1].total >= MAX(nodes[end].self, stacks->total / LEAST_PATH_SHARE))
        end++;
    return end;
}

/* As much of its inner end as fits. */
void print_hot_path(const struct stacks *stacks, const struct terminal *terminal, const char *lead)
{
    id_list path = { 0 };
    uint32_t end = hottest_path_end(stacks);
    for (uint32_t node = end; node; node = stacks->nodes.items[node].parent)
        array_push(&path, node);
    size_t room = MIN(terminal->width, PATH_WIDTH) - strlen(lead) - strlen("… >  (100.0%)");
    size_t count = 0, used = 0;
    bool whole = false;
    for (; count < path.count && !whole; count++) {
        const char *name = stacks_name(stacks, path.items[count]);
        if ((used += text_width(name) + (count ? 3 : 0)) > room && count)
            break;
        whole = is_entry_point(stacks, path.items[count]);
    }
    if (count > 1 || (count && !whole)) {
        terminal_print(terminal, STYLE_DIM, "%s%s", lead, whole ? "" : "… > ");
        while (count--) {
            text_print_fitted(terminal->out, stacks_name(stacks, path.items[count]), room);
            fputs(count ? " > " : "", terminal->out);
        }
        fprintf(terminal->out, " (%s)\n", percentage(stacks->nodes.items[end].total, stacks->total).text);
    }
    array_free(&path);
}

/* The outermost function of the user's on the hottest path. One that starts other clusters too says less, so
 * it is taken only if there is no other. */
static const char *work_name(const struct stacks *cluster, const struct stacks *all)
{
    struct sum *sums = stacks_sum_functions(all);
    uint32_t distinct = 0, own = 0, entry = 0;
    for (uint32_t id = hottest_path_end(cluster); id && !entry; id = cluster->nodes.items[id].parent) {
        const struct stack_node *node = &cluster->nodes.items[id];
        if (!function_is_marker(node->function) &&
            !cluster->profile->functions.items[node->function].origins) {
            own = id;
            distinct = node->total > sums[node->function].total / 4 * 3 ? id : distinct;
        }
        entry = is_entry_point(cluster, id) ? id : 0;
    }
    free(sums);
    return entry ? stacks_name(cluster, distinct ?: own ?: entry) : NULL;
}

void print_cluster(const struct stacks *all, const struct cluster *cluster, const struct terminal *terminal)
{
    struct profile *profile = all->profile;
    struct stacks stacks;
    stacks_select(&stacks, profile, all->query, all->metric, &(struct error){ "" });
    memset(stacks.selection.threads, false, profile->threads.count);
    array_each(id, &cluster->threads)
        stacks.selection.threads[*id] = true;
    stacks_fill(&stacks, PER_CALLER);

    FILE *out = terminal->out;
    uint32_t first = cluster->threads.items[0];
    if (cluster->threads.count > 1) {
        fprintf(out, "  %s threads like `", amount(UNIT_COUNT, (int64_t)cluster->threads.count).text);
        text_print_fitted(out, cluster_name(profile, cluster) ?: work_name(&stacks, all) ?: profile->threads.items[first].name,
                          CLUSTER_NAME_WIDTH);
        fputc('`', out);
    } else {
        fprintf(out, "  thread %s", thread_label(profile, first));
    }
    fprintf(out, ": %s, %s of it blocked\n", duration(cluster->wall_ns).text,
            percentage(cluster->wall_ns - cluster->running_ns, cluster->wall_ns).text);
    print_hot_path(&stacks, terminal, "    hottest path: ");
    stacks_free(&stacks);
}
