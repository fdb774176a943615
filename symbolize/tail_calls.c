/* tail_calls.c: finds the functions that left the stack by a jump.
 *
 * The function that a call names was entered, and has not returned. If the next frame is another's, it left
 * by one of its jumps. When all of those that may lead to that frame have one target, the same holds for the
 * target. */
#include "symbolize/code.h"

enum { MOST_VISITS = 48, MOST_FUNCTION_BYTES = 1 << 20 };

/* A function, by its start. */
struct entry {
    struct symbol_place place;
    struct code *code;
};

struct search {
    struct entry goal;     /* Zeroed for a hook. */
    const char *goal_stub; /* The import whose stub the goal is. */
    const struct symbol_libraries *libraries;
    struct entry visited[MOST_VISITS + SYMBOL_MOST_TAIL_CALLS];
    size_t visits;
    bool wants_proof; /* A way that only may lead to the goal does not count. */
};

static struct machine *machine_of(const struct entry *entry)
{
    return symbols_machine(entry->code->symbols);
}

static struct entry at(struct entry module, uint64_t address)
{
    module.place.address = address;
    return module;
}

static bool is_same(const struct entry *a, const struct entry *b)
{
    return a->code == b->code && a->place.address == b->place.address;
}

static bool may_be_piece(struct symbols *symbols, uint64_t address)
{
    struct extent extent = symbols_extent(symbols, address);
    return extent.end && (extent.suffix || !symbols_start(symbols, address));
}

static void add_way(struct code *code, size_t first, struct branch jump)
{
    if (jump.kind == BRANCH_PAST_TABLE) {
        if (!may_be_piece(code->symbols, jump.target))
            return;
        jump.target = 0;
    }
    jump.target = jump.target ? symbols_bounds(code->symbols, jump.target).start : 0;
    for (struct way_out *way = code->ways.items + first; way < code->ways.items + code->ways.count; way++)
        if (way->first.target == jump.target && way->first.import == jump.import) {
            way->is_one = false;
            return;
        }
    array_push(&code->ways, (struct way_out){ jump, jump.kind == BRANCH_PLAIN });
}

/* The index of a function's first way out. */
static size_t ways_of(const struct entry *function)
{
    struct code *code = function->code;
    uint32_t *first = idmap_at(&code->first_ways, 0, function->place.address);
    if (!*first) {
        *first = code->ways.count + 1;
        array_reserve(&code->ways, *first);
        struct span bounds = symbols_bounds(code->symbols, function->place.address);
        branch_list jumps = { 0 };
        if (bounds.start == function->place.address && bounds.end - bounds.start <= MOST_FUNCTION_BYTES)
            branches_find_exits(machine_of(function), bounds.start, bounds.end, &jumps);
        else if (bounds.start == function->place.address)
            array_push(&jumps, (struct branch){ bounds.start, .kind = BRANCH_UNREAD });
        array_each(jump, &jumps)
            add_way(code, *first - 1, *jump);
        array_push(&code->ways, (struct way_out){ 0 });
        array_free(&jumps);
    }
    return *first - 1;
}

static bool is_goals_stub(const struct search *search, const struct entry *from, const char *import)
{
    return from->code == search->goal.code && import == search->goal_stub;
}

static uint64_t beside_goal(const struct search *search, const char *import)
{
    return search->goal.code ? exports_find(&search->goal.code->exports, import) : 0;
}

static bool function_leads_to_goal(struct search *search, struct entry function);

static bool jump_leads_to_goal(struct search *search, const struct entry *from, const struct branch *jump)
{
    if (jump->target)
        return function_leads_to_goal(search, at(*from, jump->target));
    if (!jump->import)
        return !search->wants_proof;
    uint64_t address = beside_goal(search, jump->import);
    if (address == EXPORT_UNDECIDED || is_goals_stub(search, from, jump->import))
        return true;
    if (address)
        return function_leads_to_goal(search, at(search->goal, address));
    enum callee_kind kind = machine_import(jump->import).kind;
    if (search->wants_proof)
        return !search->goal.code && (kind == CALLEE_ALLOCATOR || kind == CALLEE_MEMALIGN);
    return kind == CALLEE_FOREIGN || from->code != search->goal.code; /* The others never jump back. */
}

/* Ways through a function that has been visited do not count: what matters is how each was last left. */
static bool function_leads_to_goal(struct search *search, struct entry function)
{
    if (is_same(&function, &search->goal))
        return true;
    for (size_t i = 0; i < search->visits; i++)
        if (is_same(&function, &search->visited[i]))
            return false;
    if (search->visits >= MOST_VISITS)
        return !search->wants_proof;
    search->visited[search->visits++] = function;
    for (size_t i = ways_of(&function); function.code->ways.items[i].first.address; i++) {
        struct branch jump = function.code->ways.items[i].first;
        if (jump_leads_to_goal(search, &function, &jump))
            return true;
    }
    return false;
}

/* The module itself comes first, and then its libraries in order. */
static bool find_export(const struct search *search, struct entry *module, const char *import)
{
    struct exports *importer = &module->code->exports;
    uint64_t address = exports_find(importer, import);
    struct cursor entries = { 0 };
    for (const char *name; !address && (name = exports_next_library(importer, &entries));)
        if (search->libraries->find(search->libraries->context, name, &module->place) &&
            (module->code = source_code(module->place.source, 0)))
            address = exports_find(&module->code->exports, import);
    module->place.address = address;
    return address && address != EXPORT_UNDECIDED;
}

/* Moves `function` to where one of its branches leads. False if that is not certain. */
static bool follow(struct search *search, struct entry *function, const struct branch *branch)
{
    if (!branch->import) {
        function->place.address = branch->target;
        return branch->target;
    }
    if (is_goals_stub(search, function, branch->import))
        return false;
    uint64_t address = beside_goal(search, branch->import);
    if (address) {
        *function = at(search->goal, address);
        return address != EXPORT_UNDECIDED;
    }
    /* The loader may still be looking for it, or another module may have replaced it. */
    if ((search->goal.code && search->goal.code->is_loader) ||
        machine_import(branch->import).kind != CALLEE_FOREIGN ||
        !find_export(search, function, branch->import))
        return false;
    size_t visits = search->visits;
    search->wants_proof = true;
    bool is_proven = function_leads_to_goal(search, *function);
    search->wants_proof = false;
    search->visits = visits;
    return is_proven;
}

static bool allocates(const struct branch *jump)
{
    return jump->import && machine_import(jump->import).kind == CALLEE_ALLOCATOR;
}

/* Returns how many of its ways out may lead to the goal, and gives one. */
static size_t choose_way(struct search *search, const struct entry *function, struct way_out *chosen)
{
    search->visited[search->visits++] = *function;
    size_t count = 0, visits = search->visits;
    for (size_t i = ways_of(function); function->code->ways.items[i].first.address; i++) {
        struct way_out way = function->code->ways.items[i];
        /* It is by this jump that the function is found to be a wrapper or not. */
        if (jump_leads_to_goal(search, function, &way.first) && (!count++ || allocates(&way.first)))
            *chosen = way;
        search->visits = visits;
    }
    return count;
}

static bool set_goal(struct search *search, struct symbol_place callee)
{
    struct entry *goal = &search->goal;
    if (!(goal->code = source_code(callee.source, callee.address)))
        return false;
    goal->place = callee;
    struct plt_target stub;
    if (plt_find(&machine_of(goal)->plt, callee.address, &stub))
        return (search->goal_stub = stub.name);
    goal->place.address = symbols_bounds(goal->code->symbols, callee.address).start;
    return goal->place.address;
}

static size_t follow_chain(struct search *search, struct entry function, struct branch call,
                           struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS])
{
    struct way_out way = { .first = call };
    size_t count = 0;
    for (size_t ways = 1; ways == 1 && count < SYMBOL_MOST_TAIL_CALLS &&
                          follow(search, &function, &way.first) && !is_same(&function, &search->goal) &&
                          (ways = choose_way(search, &function, &way));)
        if (way.first.kind != BRANCH_THUNK)
            found[count++] =
                (struct symbol_tail_call){ at(function, way.first.address).place, ways == 1 && way.is_one };
    return count;
}

size_t symbol_find_tail_calls(struct symbol_place caller, struct symbol_place callee,
                              const struct symbol_libraries *libraries,
                              struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS])
{
    struct entry function = { caller, source_code(caller.source, caller.address) };
    struct branch call;
    if (!function.code || !branches_find_call(machine_of(&function), caller.address, &call))
        return 0;
    struct search search = { .libraries = libraries };
    return !callee.source || set_goal(&search, callee) ? follow_chain(&search, function, call, found) : 0;
}

size_t symbol_find_later_tail_calls(struct symbol_place start, const struct symbol_libraries *libraries,
                                    struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS])
{
    struct entry function = { start, source_code(start.source, start.address) };
    struct search search = { .libraries = libraries };
    size_t count = function.code
                       ? follow_chain(&search, function, (struct branch){ .target = start.address }, found)
                       : 0;
    if (count)
        memmove(found, found + 1, --count * sizeof *found);
    return count;
}
