#include "preload/runtimes/runtimes.h"

#include "preload/dso.h"
#include "preload/ring/modules.h"
#include "preload/unwind/loader.h"
#include "preload/unwind/lock.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/modules.h"

#include <string.h>

extern const struct language_hooks python_hooks;

static const struct language_hooks *const hooks[LANGUAGE_COUNT] = { [LANGUAGE_PYTHON] = &python_hooks };

static union runtime_copy found;

struct candidate {
    struct runtime_module module;
    struct dso dso;
    uint32_t language;
    uintptr_t signature;
};

/* A program that uses a library's variable may have the one copy that counts. */
static struct range find_symbol(const struct runtime_module *module, const char *name)
{
    struct dso program;
    struct range range = { 0 };
    if (dso_read_symbols(&program, _r_debug.r_map))
        range.start = dso_find_any(&program, name, &range.size);
    if (!range.start)
        range.start = dso_find_any(&((const struct candidate *)module)->dso, name, &range.size);
    return range;
}

/* Under the unwinder's lock. */
static void open_runtime(void *argument)
{
    struct candidate *candidate = argument;
    const struct module *module = modules_find(candidate->signature);
    if (!module || interpreter.size)
        return;
    struct reader memory = { .move = memory_move };
    candidate->module =
        (struct runtime_module){ &memory, module_image(module, false), basename(own_places.program),
                                 module->map == _r_debug.r_map, find_symbol };
    if (!languages[candidate->language]->open(&found, &candidate->module, process.shared->unread_runtime,
                                              sizeof process.shared->unread_runtime))
        return;
    found.runtime.language = candidate->language;
    found.runtime.deaths = (uintptr_t)&stacks_deaths;
    hooks[candidate->language]->attach(&found.runtime, &candidate->module);
    interpreter.frame_offset = module->frame_offset;
    interpreter.is_plugin = module->lifetime != MODULE_PERMANENT;
    interpreter.start = module->start;
    interpreter.size = module->end - module->start;
    session.edits_stacks = true;
    session.runtime = &found.runtime;
    process.shared->runtime = (uintptr_t)&found;
}

static void consider(struct candidate *candidate)
{
    openmp_consider(&candidate->dso);
    for (uint32_t language = 0; language < LANGUAGE_COUNT && !interpreter.size; language++) {
        candidate->language = language;
        candidate->signature = dso_find(&candidate->dso, languages[language]->signature);
        if (!candidate->signature)
            continue;
        uint8_t before = inside_enter(INSIDE_US);
        unwind_lock_run(UNWIND_WAIT, open_runtime, candidate);
        inside_leave(before);
    }
}

static int consider_listed(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct candidate candidate;
    if (dso_read(&candidate.dso, info))
        consider(&candidate);
    return 0;
}

void runtimes_start(void)
{
    if (process.shared)
        dl_iterate_phdr(consider_listed, NULL);
}

void runtimes_after_load(uintptr_t address)
{
    struct dl_find_object object;
    struct candidate candidate;
    if (process.shared && !session.is_confined && !modules_permanent_at(address) &&
        loader_find(address, &object) == LOADER_FOUND &&
        dso_read_symbols(&candidate.dso, object.dlfo_link_map))
        consider(&candidate);
}

void runtimes_after_unload(void)
{
    struct dl_find_object object;
    if (interpreter.size && interpreter.is_plugin && loader_find(interpreter.start, &object) == LOADER_NONE) {
        interpreter.size = 0;
        stacks_forget_all();
    }
}

const struct language_hooks *runtime_at(uintptr_t code)
{
    return interpreter_holds(code) ? hooks[found.runtime.language] : NULL;
}
