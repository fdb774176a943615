#include "preload/unwind/lookup.h"

#include "preload/unwind/memory.h"
#include "preload/unwind/registry.h"

enum { LOADER_ENTRY_BYTES = 128 };

struct first_frames first_frames;

struct request {
    uintptr_t pc;
    bool is_guess, may_wait;
    union rule rule;
};

static union rule rule_in(struct image *image, uintptr_t pc)
{
    if (pc == first_frames.coroutine_return)
        return (union rule){ .kind = RULE_COROUTINE };
    /* A program that moves its code onto huge pages is without it for a moment. */
    if (segment_at(&image->segments, pc - 1) && !memory_is_readable(pc - 1, 1))
        return (union rule){ .kind = RULE_UNKNOWN };
    union rule rule = tables_rule(image, pc);
    if (rule.kind == RULE_NO_TABLE && pc - first_frames.loader_entry < LOADER_ENTRY_BYTES)
        rule.kind = RULE_FIRST;
    return rule;
}

static void add_rule(void *argument)
{
    struct request *request = argument;
    if (request->is_guess && modules_are_unloading() && !modules_permanent_at(request->pc - 1))
        return;
    const struct module *module = modules_find(request->pc - 1);
    if (!module) {
        request->rule = registry_rule(request->pc);
        return;
    }
    union rule rule = rules_find(request->pc);
    if (rule.kind == RULE_UNKNOWN || rule.module != module - modules) {
        rule = rule_in(module_image(module, request->may_wait), request->pc);
        if (rule.kind == RULE_UNKNOWN)
            return;
        rule.module = module - modules;
        rule.plain = rule.kind == RULE_OFFSET && rule.pc_words && rule.pc_words <= rule.cfa_words &&
                     rule.fp_words <= rule.cfa_words && (rule.fp_words || !rule.from_fp) &&
                     module->lifetime != MODULE_ICONV && !module_is_loader(module);
        rule.permanent = rule.plain && module->lifetime == MODULE_PERMANENT;
        if (rule.kind != RULE_NO_TABLE || !module_image_was_incomplete())
            rules_add(request->pc, rule);
    }
    request->rule = rule;
}

union rule lookup_rule(uintptr_t pc, enum unwind_lock_mode lock_mode, bool is_guess)
{
    struct request request = { .pc = pc, .is_guess = is_guess, .may_wait = lock_mode == UNWIND_WAIT };
    unwind_lock_run(lock_mode, add_rule, &request);
    return request.rule;
}
