#include "report/model/alike.h"

#include <sys/param.h>

enum { MOST_TEAMS = 256 }; /* Each thread is compared with all. Beyond these, it joins the nearest. */

#define LEAST_OVERLAP (2.0 / 3)

struct sorter {
    team_list teams;
    struct idmap places; /* From a team and a node to its place in `team_ns`, plus one. */
    ARRAY(int64_t) team_ns;
    uint32_t program;
    /* The thread in hand. */
    id_list nodes;
    int64_t *node_ns, wall_ns;
};

/* How much of its time the thread spends as the team does, from 0 to 1. */
static double overlap(const struct sorter *sorter, uint32_t team)
{
    double sum = 0;
    array_each(node, &sorter->nodes) {
        uint32_t place = idmap_get(&sorter->places, team, *node);
        if (place)
            sum += MIN((double)sorter->node_ns[*node] / (double)sorter->wall_ns,
                       (double)sorter->team_ns.items[place - 1] / (double)sorter->teams.items[team].wall_ns);
    }
    return sum;
}

static uint32_t choose_team(struct sorter *sorter)
{
    uint32_t nearest = 0;
    double most = 0;
    for (uint32_t team = 0; team < sorter->teams.count; team++) {
        double shared = overlap(sorter, team);
        nearest = shared > most ? team : nearest;
        most = MAX(shared, most);
    }
    if (sorter->teams.count && (most >= LEAST_OVERLAP || sorter->teams.count == MOST_TEAMS))
        return nearest;
    array_push(&sorter->teams, (struct team){ 0 });
    return sorter->teams.count - 1;
}

static void place_thread(struct sorter *sorter, const struct profile *profile, uint32_t thread,
                         int64_t blocked_ns)
{
    uint32_t id = choose_team(sorter);
    struct team *team = &sorter->teams.items[id];
    array_push(&team->threads, thread);
    team->wall_ns += sorter->wall_ns;
    team->running_ns += MAX(sorter->wall_ns - blocked_ns, 0);
    const struct thread *known = &profile->threads.items[thread];
    team->has_main |= known->flags & THREAD_MAIN && known->process == sorter->program;
    array_each(node, &sorter->nodes) {
        uint32_t *place = idmap_at(&sorter->places, id, *node);
        if (!*place) {
            array_push(&sorter->team_ns, 0);
            *place = sorter->team_ns.count;
        }
        sorter->team_ns.items[*place - 1] += sorter->node_ns[*node];
        sorter->node_ns[*node] = 0;
    }
    sorter->nodes.count = 0;
    sorter->wall_ns = 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct team *a = left, *b = right;
    return COMPARE(b->wall_ns, a->wall_ns) ?: COMPARE(a->threads.items[0], b->threads.items[0]);
}

static void make_second(team_list *teams, size_t index)
{
    for (; index > 1; index--) {
        struct team team = teams->items[index];
        teams->items[index] = teams->items[index - 1];
        teams->items[index - 1] = team;
    }
}

static void rank_teams(team_list *teams)
{
    array_sort(teams, largest_first);
    size_t first = 0, busiest = 0;
    while (first < teams->count && !teams->items[first].has_main)
        first++;
    if (first < teams->count)
        make_second(teams, first);
    for (size_t i = 1; i < teams->count; i++)
        busiest = teams->items[i].running_ns > teams->items[busiest].running_ns ? i : busiest;
    make_second(teams, busiest);
}

team_list teams_find(const struct stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    int64_t *blocked_ns = xcalloc(profile->threads.count, sizeof *blocked_ns);
    for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_BLOCKED, &share);)
        blocked_ns[share.thread] += share.value;

    struct sorter sorter = { .node_ns = xcalloc(stacks->nodes.count, sizeof *sorter.node_ns),
                             .program = process_after_execs(profile, profile->recordings.items[1].program) };
    uint32_t thread = 0;
    for (struct share share = { 0 }; stacks_next_share(stacks, COLUMN_WALL, &share);) {
        if (!profile->threads.items[share.thread].tid)
            continue;
        if (share.thread != thread && sorter.wall_ns)
            place_thread(&sorter, profile, thread, blocked_ns[thread]);
        thread = share.thread;
        if (!sorter.node_ns[share.node])
            array_push(&sorter.nodes, share.node);
        sorter.node_ns[share.node] += share.value;
        sorter.wall_ns += share.value;
    }
    if (sorter.wall_ns)
        place_thread(&sorter, profile, thread, blocked_ns[thread]);
    rank_teams(&sorter.teams);
    free(blocked_ns);
    free(sorter.node_ns);
    array_free(&sorter.nodes);
    array_free(&sorter.team_ns);
    idmap_free(&sorter.places);
    return sorter.teams;
}

void teams_free(team_list *teams)
{
    array_each(team, teams)
        array_free(&team->threads);
    array_free(teams);
}

/* "worker-12" and "worker #3" are both "worker". */
static size_t stem_size(const char *name)
{
    size_t size = strlen(name);
    while (size && strchr("0123456789 -_#:./[]()", name[size - 1]))
        size--;
    return size;
}

const char *team_name(struct profile *profile, const struct team *team)
{
    const char *name = profile->threads.items[team->threads.items[0]].name;
    const char *inherited = thread_process(profile, team->threads.items[0])->name;
    size_t size = stem_size(name);
    bool all_same = true, all_main = true;
    array_each(id, &team->threads) {
        const char *other = profile->threads.items[*id].name;
        if (stem_size(other) != size || strncmp(name, other, size) != 0)
            return NULL;
        all_same &= other == name;
        all_main &= (profile->threads.items[*id].flags & THREAD_MAIN) != 0;
    }
    /* The kernel keeps 15 bytes of a thread's name. */
    if (!size || (!all_main && strncmp(name, inherited, 15) == 0))
        return NULL;
    return all_same ? name : profile_text(profile, name, size);
}
