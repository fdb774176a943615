/* activities.c: tells a program's work from its time in OpenMP's runtime and in MPI. It goes by whose code a
 * frame is and by who called it, so a runtime needs no symbols. */
#include "report/names/charge.h"
#include "report/names/parallel.h"

#include <ctype.h>

#define SEVERAL UINT32_MAX

/* What is known of a recorded stack, besides its activity. */
struct state {
    uint32_t shown;   /* The node that its callees hang from. */
    uint32_t timed;   /* The node that gets its time. In a runtime, that is the call. */
    uint32_t entry;   /* In a runtime: the recorded node of the call, */
    uint32_t caller;  /* and the one that made it. */
    bool has_program; /* It has got past libc's start of a thread, other than into a runtime. */
    bool is_at_barrier, is_opener;
};

struct teller {
    struct profile *profile;
    bool raw, has_mpi;
    ARRAY(struct activity) activities;
    struct idmap functions, locations; /* Those made here. */
};

bool has_parallel_runtime(const struct profile *profile)
{
    array_each(function, &profile->functions)
        if (function->origins & (ORIGIN_OPENMP | ORIGIN_MPI))
            return true;
    /* All of a short region's samples may be in its body. */
    array_each(location, &profile->locations)
        if (opens_region(location))
            return true;
    return false;
}

static bool cut_suffix(char *name, const char *suffix)
{
    size_t length = strlen(name), size = strlen(suffix);
    bool has_it = length > size && strcmp(name + length - size, suffix) == 0;
    if (has_it)
        name[length - size] = '\0';
    return has_it;
}

/* "MPI_Send" for PMPI_Send and for Fortran's mpi_send_, pmpi_send_f08ts_ or ompi_send_f. Otherwise NULL. */
static const char *mpi_call_name(struct profile *profile, const struct function *function)
{
    const char *start = function->linkage;
    bool needs_suffix = *start == 'o';
    start += needs_suffix || *start == 'p' || *start == 'P';
    if (!(function->origins & ORIGIN_MPI) || strncasecmp(start, "MPI_", 4) != 0)
        return NULL;
    char *name = xstrndup(start + 4, strcspn(start + 4, "@."));
    for (char *letter = name; *letter; letter++)
        *letter = (char)(letter == name ? toupper((unsigned char)*letter) : tolower((unsigned char)*letter));
    while (cut_suffix(name, "_"))
        continue;
    bool has_suffix = cut_suffix(name, "_f") || cut_suffix(name, "_f08") || cut_suffix(name, "_f08ts");
    const char *kept = has_suffix || !needs_suffix ? profile_format(profile, "MPI_%s", name) : NULL;
    free(name);
    return kept;
}

/* One for each name, whichever of the runtime's libraries a frame is in. */
static uint32_t stand_in(struct teller *teller, const char *text, const struct function *like)
{
    const char *name = profile_string(teller->profile, text);
    uint32_t *id = idmap_at(&teller->functions, 0, (uintptr_t)name);
    if (!*id) {
        struct function function = { name, name, teller->profile->frames.items[0].file,
                                     .module = like->module, .origins = like->origins };
        array_push(&teller->profile->functions, function);
        *id = teller->profile->functions.count - 1;
    }
    return *id;
}

/* The node's location again, with the function as its one frame. */
static uint32_t relocate(struct teller *teller, uint32_t node, uint32_t function)
{
    struct profile *profile = teller->profile;
    uint32_t *id = idmap_at(&teller->locations, function, profile->nodes.nodes.items[node].key);
    if (!*id) {
        const struct function *defined = &profile->functions.items[function];
        struct frame frame = { defined->file, function, defined->line, false };
        struct location location = *location_of(profile, node);
        location.first = profile->chains.count;
        location.count = 1;
        location.wrappers = 0;
        array_push(&profile->chains, profile_frame(profile, &frame));
        array_push(&profile->locations, location);
        *id = profile->locations.count - 1;
    }
    return *id;
}

/* The runtime's own frames stay for other metrics, since suppressions name them. Time gets a new node. */
static void enter(struct teller *teller, struct state *state, struct activity *activity, uint32_t node,
                  enum activity_kind kind, uint32_t call)
{
    activity->kind = kind;
    activity->call = call;
    state->entry = node;
    if (!teller->raw) {
        state->timed = tree_append(&teller->profile->nodes, state->caller, relocate(teller, node, call));
        array_push(&teller->activities, *activity);
    }
}

/* The call's recorded node, for one that is no part of the runtime to hang from. */
static uint32_t leave(struct teller *teller, const struct state *state, const struct activity *activity)
{
    if (!teller->raw)
        teller->profile->nodes.nodes.items[state->entry] =
            (struct tree_node){ state->caller, relocate(teller, state->entry, activity->call) };
    return state->entry;
}

static void enter_openmp(struct teller *teller, struct state *state, struct activity *activity, uint32_t node)
{
    uint32_t function = function_at(teller->profile, node);
    struct function entry = teller->profile->functions.items[function];
    bool is_public = strncmp(entry.linkage, "GOMP_", 5) == 0 || strncmp(entry.linkage, "omp_", 4) == 0 ||
                     strncmp(entry.linkage, "__kmpc_", 7) == 0;
    const char *name = state->is_at_barrier  ? marker_names[MARKER_BARRIER]
                       : !state->has_program ? OPENMP_IDLE_NAME
                       : is_public           ? NULL
                                             : OPENMP_NAME;
    enter(teller, state, activity, node, ACTIVITY_OPENMP, name ? stand_in(teller, name, &entry) : function);
}

/* The libraries below MPI also serve programs that have none, and its launcher. So a call to one is MPI's
 * only if it comes from the loader or from nobody that is known. */
static void enter_mpi(struct teller *teller, struct state *state, struct activity *activity, uint32_t node)
{
    struct profile *profile = teller->profile;
    struct function entry = profile->functions.items[function_at(profile, node)];
    const char *name = mpi_call_name(profile, &entry);
    if (!name && (activity->kind == ACTIVITY_MPI || !teller->has_mpi))
        return;
    bool is_helper = !name && !state->has_program;
    uint32_t caller = function_at(profile, state->caller);
    const char *otherwise = is_helper ? MPI_HELPER_NAME : MPI_NAME;
    if (name || is_helper || strncmp(profile->modules.items[entry.module].name, "libmpi", 6) == 0 ||
        function_is_marker(caller) || profile->functions.items[caller].origins & ORIGIN_STANDARD)
        enter(teller, state, activity, node, is_helper ? ACTIVITY_HELPER : ACTIVITY_MPI,
              stand_in(teller, name ?: otherwise, &entry));
}

/* Whether the runtime has called the program back. MPI has libraries of every kind below it. */
static bool is_callback(const struct profile *profile, const struct state *state, enum activity_kind kind,
                        const struct function *function)
{
    if (kind == ACTIVITY_OPENMP)
        return !(function->origins & (ORIGIN_STANDARD | ORIGIN_ALLOCATOR));
    return kind == ACTIVITY_MPI && !function->origins &&
           function->module == location_of(profile, state->caller)->module &&
           function->module != location_of(profile, state->entry)->module;
}

/* Returns the node that it is to hang from. */
static uint32_t take_marker(struct teller *teller, struct state *state, struct activity *activity,
                            uint32_t node)
{
    const struct location *marker = location_of(teller->profile, node);
    uint32_t parent = state->shown;
    if (opens_region(marker)) {
        state->shown = activity->kind == ACTIVITY_OPENMP ? state->caller : parent; /* Without its stub. */
        state->is_opener = true;
        state->is_at_barrier = marker->address == MARKER_BARRIER;
        activity->kind = ACTIVITY_WORK;
        return parent;
    }
    if (marker->address == MARKER_RELEASED_BY) {
        *activity = (struct activity){ 0 };
        *state = (struct state){ 0 };
    } else if (!parent) {
        activity->kind = marker->address == MARKER_TRUNCATED ? ACTIVITY_WORK : ACTIVITY_UNKNOWN;
        state->has_program = true;
    }
    bool is_ours = marker->address == MARKER_RINGPROF;
    state->shown = node;
    state->timed = is_ours || !activity->call ? node : state->timed;
    return is_ours && activity->call ? leave(teller, state, activity) : parent;
}

/* Where libc is stripped it has its file's name, and where it is linked in, its symbols. */
static bool starts_threads(const struct profile *profile, const struct function *function)
{
    const char *module = profile->modules.items[function->module].name;
    return strncmp(module, "libc.", 5) == 0 || strncmp(module, "libc-2.", 7) == 0 ||
           strncmp(module, "libpthread", 10) == 0 || strcmp(function->name, "clone") == 0 ||
           strcmp(function->name, "clone3") == 0 || strcmp(function->name, "start_thread") == 0;
}

/* Returns the node that it is to hang from. */
static uint32_t take_frame(struct teller *teller, struct state *state, struct activity *activity,
                           uint32_t node)
{
    struct profile *profile = teller->profile;
    uint32_t id = function_at(profile, node), parent = state->shown;
    struct function function = profile->functions.items[id];
    state->shown = node;
    if (state->is_opener) {
        state->is_opener = false;
        activity->region = id;
        if (!teller->raw)
            profile->nodes.nodes.items[node].key = relocate(teller, node, id);
    } else if (is_callback(profile, state, activity->kind, &function)) {
        parent = activity->kind == ACTIVITY_OPENMP ? state->caller : leave(teller, state, activity);
        activity->helps = state->is_at_barrier ? activity->region : activity->helps;
        activity->region = is_outlined(&function) ? id : activity->region;
        activity->kind = ACTIVITY_WORK;
        state->is_at_barrier = false;
    } else if (id == activity->region && id == function_at(profile, parent) &&
               location_of(profile, parent)->count == 1) {
        /* The body's own frame says more than its entry. */
        parent = profile->nodes.nodes.items[parent].parent;
    }

    if (activity->kind == ACTIVITY_WORK) {
        activity->call = 0;
        state->timed = node;
        state->caller = parent;
        if (function.origins & ORIGIN_OPENMP)
            enter_openmp(teller, state, activity, node);
        else if (function.origins & ORIGIN_MPI)
            enter_mpi(teller, state, activity, node);
    } else if (activity->kind == ACTIVITY_MPI && *function_name(profile, activity->call) == '[') {
        enter_mpi(teller, state, activity, node);
    }
    state->has_program =
        state->has_program || (activity->kind == ACTIVITY_WORK && !starts_threads(profile, &function));
    return parent;
}

/* A compiler may make several calls of one. */
static bool have_same_lines(const struct profile *profile, uint32_t one, uint32_t other)
{
    const struct tree_node *nodes = profile->nodes.nodes.items;
    for (; one != other; one = nodes[one].parent, other = nodes[other].parent) {
        const struct location *a = location_of(profile, one), *b = location_of(profile, other);
        if (a->count != b->count || memcmp(profile->chains.items + a->first, profile->chains.items + b->first,
                                           a->count * sizeof *profile->chains.items) != 0)
            return false;
    }
    return true;
}

/* By function, the one node that a region was seen to be opened from. The caller frees the result. */
static uint32_t *find_openers(const struct teller *teller, const struct state *states, size_t count)
{
    const struct profile *profile = teller->profile;
    uint32_t *openers = xcalloc(profile->functions.count, sizeof *openers);
    for (uint32_t id = 1; id < count; id++) {
        uint32_t region = teller->activities.items[id].region, parent = profile->nodes.nodes.items[id].parent;
        if (region != function_at(profile, id) || !states[parent].has_program || openers[region] == SEVERAL)
            continue;
        openers[region] =
            !openers[region] || have_same_lines(profile, openers[region], parent) ? parent : SEVERAL;
    }
    return openers;
}

/* A worker's stack that was taken from outside begins at its thread's start. Returns each node's copy below
 * the opener, or 0. The caller frees the result. */
static uint32_t *continue_stacks(struct teller *teller, const struct state *states, size_t recorded)
{
    struct profile *profile = teller->profile;
    size_t count = profile->nodes.nodes.count;
    uint32_t *openers = find_openers(teller, states, recorded), *copies = xcalloc(count, sizeof *copies);
    for (uint32_t id = 1; id < count; id++) {
        struct tree_node node = profile->nodes.nodes.items[id];
        struct activity activity = teller->activities.items[id];
        uint32_t parent = copies[node.parent];
        if (!parent && !states[node.parent].has_program && openers[activity.region] != SEVERAL)
            parent = openers[activity.region];
        if (parent) {
            copies[id] = tree_append(&profile->nodes, parent, node.key);
            array_push(&teller->activities, activity);
        }
    }
    free(openers);
    return copies;
}

static void move_time(struct teller *teller, struct state *states, size_t count)
{
    struct profile *profile = teller->profile;
    uint32_t *copies = continue_stacks(teller, states, count);
    for (struct state *state = states; state < states + count; state++)
        state->timed = copies[state->timed] ?: state->timed;
    free(copies);
    array_each(run, &profile->runs)
        if (run->column == COLUMN_TIME || run->column == COLUMN_SAMPLES || run->column == COLUMN_WALL ||
            run->column == COLUMN_BLOCKED)
            for (struct cost *cost = profile->costs.items + run->first;
                 cost < profile->costs.items + run->first + run->count; cost++)
                cost->node = states[cost->node].timed;
    array_each(wait, &profile->waits)
        wait->node = states[wait->node].timed;
}

/* These calls only answer a question, and wait for nobody. */
static void spare_questions(struct teller *teller)
{
    array_each(activity, &teller->activities) {
        const char *name = function_name(teller->profile, activity->call);
        if (activity->call && (strcmp(name, "MPI_Wtime") == 0 || strncmp(name, "omp_get_", 8) == 0))
            activity->kind = ACTIVITY_WORK;
    }
}

void tell_activities(struct profile *profile, bool raw)
{
    struct teller teller = { .profile = profile, .raw = raw };
    array_each(function, &profile->functions)
        teller.has_mpi = teller.has_mpi || mpi_call_name(profile, function);
    size_t count = profile->nodes.nodes.count;
    struct state *states = xcalloc(count, sizeof *states);
    array_extend(&teller.activities, count);
    for (uint32_t id = 1; id < count; id++) {
        uint32_t parent = profile->nodes.nodes.items[id].parent;
        struct activity activity = teller.activities.items[parent];
        states[id] = states[parent];
        parent = (location_of(profile, id)->module ? take_frame : take_marker)(&teller, &states[id],
                                                                               &activity, id);
        teller.activities.items[id] = activity;
        if (!raw)
            profile->nodes.nodes.items[id].parent = parent;
    }
    if (!raw)
        move_time(&teller, states, count);
    spare_questions(&teller);
    profile->activities = teller.activities.items;
    idmap_free(&teller.functions);
    idmap_free(&teller.locations);
    free(states);
}
