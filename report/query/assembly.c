#include "report/query/assembly.h"

#include "report/query/sites.h"

#include <inttypes.h>

struct job {
    struct assembly *assembly;
    struct profile *profile;
    uint32_t function;
    annotated_list *list;
    const char *failure;
};

static struct disassembler *open_module(struct job *job, uint32_t id)
{
    const struct query *query = job->assembly->stacks->query;
    array_extend(&job->assembly->modules, (size_t)id + 1);
    struct opened_module *module = &job->assembly->modules.items[id];
    if (!module->disassembler && !module->failure) {
        const char **folders = xcalloc(query->debug_dirs.count + 1, sizeof *folders);
        for (size_t i = 0; i < query->debug_dirs.count; i++)
            folders[i] = query->debug_dirs.items[i];
        struct error err;
        module->disassembler =
            disassembler_open(&job->profile->modules.items[id].file,
                              &(struct symbol_search){ folders, query->ask_servers }, &err);
        module->failure = module->disassembler ? NULL : profile_string(job->profile, err.message);
        free(folders);
    }
    job->failure = module->failure ?: job->failure;
    return module->disassembler;
}

/* The instances of a template, and the inlined copies of a static function, have only its place in common. */
static bool is_function(const struct job *job, const struct symbol_frame *frame)
{
    const struct function *function = &job->profile->functions.items[job->function];
    if (function->line)
        return frame->function_line == function->line &&
               profile_string(job->profile, frame->function_file) == function->file;
    return frame->name ? strcmp(frame->name, function->linkage) == 0 : !*function->linkage;
}

static struct code_place place_of(struct profile *profile, const struct symbol_frame *frame)
{
    return (struct code_place){ profile_string(profile, frame->file), frame->line };
}

struct placing {
    struct job *job;
    struct annotated *code;
};

static void place_instruction(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    const struct placing *placing = context;
    struct profile *profile = placing->job->profile;
    size_t own = 0;
    while (own < count && !is_function(placing->job, &frames[own]))
        own++;
    size_t shown = MIN(own, count - 1);
    struct annotation *annotation = &placing->code->annotations[index];
    annotation->is_own = own < count || !placing->code->is_host;
    annotation->place = place_of(profile, &frames[shown]);
    if (shown && frames->name) {
        annotation->inlined = profile_raw_text(profile, frames->name, strlen(frames->name));
        annotation->inlined_place = place_of(profile, frames);
    }
}

/* Code that was moved out of line jumps back too, but cannot be reached again from there. */
static bool is_cycle(const struct routine *routine, size_t first, size_t last)
{
    const struct instruction *all = routine->instructions.items;
    bool *is_reached = xcalloc(last - first + 1, sizeof *is_reached);
    is_reached[0] = true;
    for (size_t i = first; i < last; i++) {
        if (!is_reached[i - first])
            continue;
        is_reached[i + 1 - first] |= !all[i].ends_block;
        if (all[i].reference == REFERS_JUMP && all[i].target > all[i].address &&
            all[i].target <= all[last].address)
            is_reached[routine_index(routine, all[i].target) - first] = true;
    }
    bool closes = is_reached[last - first];
    free(is_reached);
    return closes;
}

static void mark_loops(struct annotated *code)
{
    const struct routine *routine = &code->routine;
    size_t latest_first = 0, latest_end = 0;
    array_each(it, &routine->instructions) {
        if (it->reference != REFERS_JUMP || it->target < routine->start || it->target > it->address)
            continue;
        size_t first = routine_index(routine, it->target), last = it - routine->instructions.items;
        if ((first < latest_end && first != latest_first) || !is_cycle(routine, first, last))
            continue;
        for (size_t i = first; i <= last; i++)
            code->annotations[i].loop = i == first  ? (i == last ? LOOP_ALONE : LOOP_FIRST)
                                        : i == last ? LOOP_LAST
                                                    : LOOP_INSIDE;
        latest_first = first;
        latest_end = last + 1;
    }
}

static struct annotated *find_routine(const struct job *job, uint32_t module, uint64_t address)
{
    array_each(code, job->list)
        if (code->module == module && routine_holds(&code->routine, address))
            return code;
    return NULL;
}

static struct annotated *add_routine(struct job *job, uint32_t module, uint64_t address, bool is_host)
{
    struct disassembler *disassembler = open_module(job, module);
    struct annotated code = { .module = module, .is_host = is_host };
    if (!disassembler)
        return NULL;
    struct symbol_source *source = disassembler_source(disassembler);
    if (!routine_read(disassembler, address, &code.routine)) {
        const char *name = job->profile->modules.items[module].name;
        job->failure = profile_string(job->profile, symbol_source_problem(source));
        if (!*job->failure)
            job->failure = profile_format(
                job->profile, "no symbol or unwind table says where the function at %s+0x%" PRIx64 " begins",
                name, address);
        return NULL;
    }
    code.has_debug = symbol_source_quality(source) == SYMBOL_DEBUG;
    size_t count = code.routine.instructions.count;
    code.annotations = xcalloc(count, sizeof *code.annotations);
    uint64_t *addresses = XNEWVEC(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = code.routine.instructions.items[i].address;
    symbol_source_resolve(source, addresses, count, place_instruction, &(struct placing){ job, &code });
    free(addresses);
    mark_loops(&code);
    array_push(job->list, code);
    return &job->list->items[job->list->count - 1];
}

static void add_node(struct job *job, uint32_t id)
{
    const struct stack_node *node = &job->assembly->stacks->nodes.items[id];
    const struct location *location = &job->profile->locations.items[job->assembly->locations[node->frame]];
    uint32_t depth = site_depth(location, node->frame), index = 0;
    while (index < depth && location_frame(job->profile, location, index)->function != job->function)
        index++;
    if (index == depth)
        return;
    struct annotated *code = find_routine(job, location->module, location->address)
                                 ?: add_routine(job, location->module, location->address, index > 0);
    if (!code)
        return;
    struct annotation *annotation = &code->annotations[routine_index(&code->routine, location->address)];
    annotation->is_own = true;
    annotation->sum.self += node->function == job->function ? node->self : 0;
    if (id >= annotation->counted_until) {
        annotation->sum.total += node->total;
        annotation->counted_until = node->end;
        code->total += node->total;
    }
}

/* A cold part has no samples as a rule, and is still the function's code. */
static void add_other_parts(struct job *job)
{
    for (size_t i = 0; i < job->list->count; i++) {
        struct annotated code = job->list->items[i];
        array_each(it, &code.routine.instructions)
            if (it->reference == REFERS_JUMP && !code.is_host &&
                !find_routine(job, code.module, it->target) &&
                routine_continues(open_module(job, code.module), &code.routine, it->target))
                add_routine(job, code.module, it->target, false);
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const struct annotated *a = left, *b = right;
    return COMPARE(b->total, a->total) ?: COMPARE(a->module, b->module) ?: COMPARE(a->routine.start, b->routine.start);
}

bool assembly_annotate(struct assembly *assembly, uint32_t function, annotated_list *list, struct error *err)
{
    struct job job = { assembly, assembly->stacks->profile, function, list, NULL };
    if (!assembly->locations)
        assembly->locations = sites_find_locations(job.profile);
    for (uint32_t id = 1; id < assembly->stacks->nodes.count; id++)
        add_node(&job, id);
    add_other_parts(&job);
    array_sort(list, heaviest_first);
    return !job.failure || error_set(err, "%s", job.failure);
}

void annotated_free(annotated_list *list)
{
    array_each(code, list) {
        routine_free(&code->routine);
        free(code->annotations);
    }
    array_free(list);
}

void assembly_free(struct assembly *assembly)
{
    array_each(module, &assembly->modules)
        disassembler_close(module->disassembler);
    array_free(&assembly->modules);
    free(assembly->locations);
}
