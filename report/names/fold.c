/* fold.c: an interpreter's own frames are part of the function that it is running. */
#include "report/names/names.h"

#include <fnmatch.h>

enum role {
    ROLE_OTHER,
    ROLE_SCRIPT,
    ROLE_INTERPRETER,
    ROLE_EVALUATOR,
    ROLE_UNNAMED,   /* In a program that has the interpreter linked in. It may be that program's own. */
    ROLE_CONDITION, /* A wait for one. The interpreter has none but the GIL's. */
    ROLE_RESTART,   /* A second stack begins after it. */
};

#define EVALUATOR "_PyEval_EvalFrameDefault"

/* For a program that has CPython linked in, and so has functions of its own in the same module. */
static const char *const cpython_names[] = { "Py*", "_Py*", "*@plt", NULL };
static const char *const cpython_files[] = { "*/Objects/*.[ch]",
                                             "*/Python/*.[ch]",
                                             "*/Parser/*.[ch]",
                                             "*/Modules/*module.c",
                                             "*object.c",
                                             "*module.c",
                                             "abstract.c",
                                             "call.c",
                                             "ceval*.c",
                                             "pythonrun.c",
                                             "import.c",
                                             "obmalloc.c",
                                             NULL };

static bool matches(const char *text, const char *const *globs)
{
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

static enum role role_beside_evaluator(const struct module *module, const struct function *function)
{
    if (strcmp(function->linkage, EVALUATOR) == 0)
        return ROLE_EVALUATOR;
    if (strncmp(module->name, "python", 6) == 0 || strncmp(module->name, "libpython", 9) == 0)
        return strcmp(function->linkage, "_start") != 0 ? ROLE_INTERPRETER : ROLE_OTHER;
    if (!*function->linkage)
        return ROLE_UNNAMED;
    return matches(function->linkage, cpython_names) || matches(function->file, cpython_files)
               ? ROLE_INTERPRETER
               : ROLE_OTHER;
}

static bool is_interpreters(enum role role)
{
    return role == ROLE_INTERPRETER || role == ROLE_EVALUATOR;
}

static enum role role_of(const struct profile *profile, const struct function *function,
                         const bool *has_evaluator)
{
    const struct module *module = &profile->modules.items[function->module];
    if (module->file.kind == SYMBOL_SCRIPT)
        return ROLE_SCRIPT;
    if (module->file.kind == SYMBOL_JIT) /* A trampoline of `python -X perf`. */
        return strncmp(function->linkage, "py::", 4) == 0 ? ROLE_INTERPRETER : ROLE_OTHER;
    if (has_evaluator[function->module])
        return role_beside_evaluator(module, function);
    if (function == &profile->functions.items[marker_function(MARKER_RELEASED_BY)])
        return ROLE_RESTART;
    return strstr(function->linkage, "pthread_cond_") && strstr(function->linkage, "wait") ? ROLE_CONDITION
                                                                                           : ROLE_OTHER;
}

/* By location. The caller frees the result. */
static uint8_t *find_roles(const struct profile *profile)
{
    bool *has_evaluator = xcalloc(profile->modules.count, sizeof *has_evaluator);
    array_each(function, &profile->functions)
        has_evaluator[function->module] |= strcmp(function->linkage, EVALUATOR) == 0;
    uint8_t *roles = xcalloc(profile->locations.count, sizeof *roles);
    for (size_t id = 1; id < profile->locations.count; id++) {
        uint32_t function = location_frame(profile, &profile->locations.items[id], 0)->function;
        roles[id] = role_of(profile, &profile->functions.items[function], has_evaluator);
    }
    free(has_evaluator);
    return roles;
}

/* A recorded stack's two forms. Until an interpreted frame is met, it is not known which counts. */
struct folded {
    uint32_t shown, bare;
    bool has_script, has_evaluator, is_waiting;
};

static bool is_called_by_interpreter(const uint8_t *roles, const struct tree_node *nodes, uint32_t id)
{
    const struct tree_node *caller = &nodes[nodes[id].parent];
    return is_interpreters(
        roles[(roles[caller->key] == ROLE_UNNAMED ? &nodes[caller->parent] : caller)->key]);
}

/* A signal may find an evaluator that has no frame yet, so a few such stacks mean nothing. */
static void note_missing_frames(struct profile *profile, const struct folded *all)
{
    enum { FEW = 10 };
    double evaluated[COLUMN_COUNT] = { 0 }, missing[COLUMN_COUNT] = { 0 };
    array_each(run, &profile->runs)
        for (const struct cost *cost = profile->costs.items + run->first;
             cost < profile->costs.items + run->first + run->count; cost++) {
            const struct folded *stack = &all[cost->node];
            evaluated[run->column] += stack->has_evaluator ? (double)cost->value : 0;
            missing[run->column] += stack->has_evaluator && !stack->has_script ? (double)cost->value : 0;
        }
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (missing[column] * FEW > evaluated[column] && missing[column] > 0)
            profile_note(profile, "some stacks lack Python's functions, as when a thread runs a thread state "
                                  "that another thread made");
}

void fold_interpreters(struct profile *profile)
{
    bool has_scripts = false;
    array_each(module, &profile->modules)
        has_scripts |= module->file.kind == SYMBOL_SCRIPT;
    if (!has_scripts) {
        array_each(function, &profile->functions)
            if (strcmp(function->linkage, EVALUATOR) == 0)
                profile_note(profile, "Python's functions are missing: they need CPython 3.9 to 3.15, with "
                                      "its symbols exported");
        return;
    }
    uint32_t gil = profile_add_location(profile, 0, MARKER_GIL);
    uint8_t *roles = find_roles(profile);
    const struct tree_node *nodes = profile->nodes.nodes.items;
    struct folded *all = xcalloc(profile->nodes.nodes.count, sizeof *all);
    struct tree tree;
    tree_init(&tree);
    for (size_t id = 1; id < profile->nodes.nodes.count; id++) {
        struct folded folded = all[nodes[id].parent];
        uint32_t key = nodes[id].key;
        enum role role = roles[key];
        if (role == ROLE_RESTART) {
            uint32_t node = tree_child(&tree, folded.shown, key);
            folded = (struct folded){ .shown = node, .bare = node };
        } else if (!folded.is_waiting) {
            folded.has_script |= role == ROLE_SCRIPT;
            folded.has_evaluator |= role == ROLE_EVALUATOR;
            folded.is_waiting = role == ROLE_CONDITION && is_called_by_interpreter(roles, nodes, id);
            key = folded.is_waiting ? gil : key;
            folded.bare = is_interpreters(role) || role == ROLE_UNNAMED ? folded.bare
                                                                        : tree_child(&tree, folded.bare, key);
            folded.shown = folded.has_script ? folded.bare : tree_child(&tree, folded.shown, key);
        }
        all[id] = folded;
    }
    note_missing_frames(profile, all);
    uint32_t *moved = XNEWVEC(uint32_t, profile->nodes.nodes.count);
    for (size_t id = 0; id < profile->nodes.nodes.count; id++)
        moved[id] = all[id].shown;
    profile_replace_nodes(profile, &tree, moved);
    free(moved);
    free(all);
    free(roles);
}
