#include "report/query/clusters.h"

#include "report/query/groups.h"

enum { MOST_CLUSTERS = 256 }; /* Each thread is compared with all. Beyond these, it joins the nearest. */

#define LEAST_OVERLAP (2.0 / 3)

struct clustering {
    cluster_list clusters;
    struct groups times; /* By cluster, with nodes for functions. */
    uint32_t program;
    /* The thread in hand. */
    id_list nodes;
    int64_t *node_ns, wall_ns;
};

/* How much of its time the thread spends as the cluster does, from 0 to 1. */
static double overlap(const struct clustering *clustering, uint32_t cluster)
{
    double sum = 0;
    array_each(node, &clustering->nodes) {
        uint32_t place = idmap_get(&clustering->times.part_ids, cluster, *node);
        if (place)
            sum += MIN((double)clustering->node_ns[*node] / (double)clustering->wall_ns,
                       (double)clustering->times.parts.items[place - 1].value /
                           (double)clustering->clusters.items[cluster].wall_ns);
    }
    return sum;
}

static uint32_t choose_cluster(struct clustering *clustering)
{
    uint32_t nearest = 0;
    double most = 0;
    for (uint32_t cluster = 0; cluster < clustering->clusters.count; cluster++) {
        double shared = overlap(clustering, cluster);
        nearest = shared > most ? cluster : nearest;
        most = MAX(shared, most);
    }
    if (clustering->clusters.count && (most >= LEAST_OVERLAP || clustering->clusters.count == MOST_CLUSTERS))
        return nearest;
    array_push(&clustering->clusters, (struct cluster){ 0 });
    return clustering->clusters.count - 1;
}

static void place_thread(struct clustering *clustering, const struct profile *profile, uint32_t thread,
                         int64_t blocked_ns)
{
    uint32_t id = choose_cluster(clustering);
    struct cluster *cluster = &clustering->clusters.items[id];
    array_push(&cluster->threads, thread);
    cluster->wall_ns += clustering->wall_ns;
    cluster->running_ns += MAX(clustering->wall_ns - blocked_ns, 0);
    const struct thread *known = &profile->threads.items[thread];
    cluster->has_main |= known->flags & THREAD_MAIN && known->process == clustering->program;
    array_each(node, &clustering->nodes) {
        groups_add(&clustering->times, id, *node, clustering->node_ns[*node]);
        clustering->node_ns[*node] = 0;
    }
    clustering->nodes.count = 0;
    clustering->wall_ns = 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct cluster *a = left, *b = right;
    return COMPARE(b->wall_ns, a->wall_ns) ?: COMPARE(a->threads.items[0], b->threads.items[0]);
}

static void make_second(cluster_list *clusters, size_t index)
{
    for (; index > 1; index--) {
        struct cluster cluster = clusters->items[index];
        clusters->items[index] = clusters->items[index - 1];
        clusters->items[index - 1] = cluster;
    }
}

static void rank_clusters(cluster_list *clusters)
{
    array_sort(clusters, largest_first);
    size_t first = 0, busiest = 0;
    while (first < clusters->count && !clusters->items[first].has_main)
        first++;
    if (first < clusters->count)
        make_second(clusters, first);
    for (size_t i = 1; i < clusters->count; i++)
        busiest = clusters->items[i].running_ns > clusters->items[busiest].running_ns ? i : busiest;
    make_second(clusters, busiest);
}

cluster_list clusters_find(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    int64_t *blocked_ns = xcalloc(profile->threads.count, sizeof *blocked_ns);
    for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_BLOCKED, &share);)
        blocked_ns[share.thread] += share.value;

    struct clustering clustering = { .node_ns = xcalloc(stacks->nodes.count, sizeof *clustering.node_ns),
                                     .program = profile_program(profile) };
    uint32_t thread = 0;
    for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_WALL, &share);) {
        if (!profile->threads.items[share.thread].tid)
            continue;
        if (share.thread != thread && clustering.wall_ns)
            place_thread(&clustering, profile, thread, blocked_ns[thread]);
        thread = share.thread;
        if (!clustering.node_ns[share.node])
            array_push(&clustering.nodes, share.node);
        clustering.node_ns[share.node] += share.value;
        clustering.wall_ns += share.value;
    }
    if (clustering.wall_ns)
        place_thread(&clustering, profile, thread, blocked_ns[thread]);
    rank_clusters(&clustering.clusters);
    free(blocked_ns);
    free(clustering.node_ns);
    array_free(&clustering.nodes);
    groups_free(&clustering.times);
    return clustering.clusters;
}

void clusters_free(cluster_list *clusters)
{
    array_each(cluster, clusters)
        array_free(&cluster->threads);
    array_free(clusters);
}

size_t thread_stem_size(const char *name)
{
    size_t size = strlen(name);
    while (size && strchr("0123456789 -_#:./[]()", name[size - 1]))
        size--;
    return size;
}

const char *cluster_name(struct profile *profile, const struct cluster *cluster)
{
    const char *name = profile->threads.items[cluster->threads.items[0]].name;
    const char *inherited = thread_process(profile, cluster->threads.items[0])->name;
    size_t size = thread_stem_size(name);
    bool all_same = true, all_main = true;
    array_each(id, &cluster->threads) {
        const char *other = profile->threads.items[*id].name;
        if (thread_stem_size(other) != size || strncmp(name, other, size) != 0)
            return NULL;
        all_same &= other == name;
        all_main &= (profile->threads.items[*id].flags & THREAD_MAIN) != 0;
    }
    /* The kernel keeps 15 bytes of a thread's name. */
    if (!size || (!all_main && strncmp(name, inherited, 15) == 0))
        return NULL;
    return all_same ? name : profile_text(profile, name, size);
}
