#include "preload/unwind/lookup.h"

enum { LOADER_ENTRY_BYTES = 128 };

struct first_frames first_frames;

struct request {
    uintptr_t pc;
    bool is_guess;
    union rule rule;
};

static union rule rule_in(const struct module *module, uintptr_t pc)
{
    if (pc == first_frames.coroutine_return)
        return (union rule){ .kind = RULE_COROUTINE };
    union rule rule = tables_rule(module_image(module), pc);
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
        request->rule.kind = RULE_NO_TABLE;
        return;
    }
    union rule rule = rules_find(request->pc);
    if (rule.kind == RULE_UNKNOWN || rule.module != module - modules) {
        rule = rule_in(module, request->pc);
        rule.module = module - modules;
        rule.plain = rule.kind == RULE_OFFSET && rule.pc_words && rule.pc_words <= rule.cfa_words &&
                     rule.fp_words <= rule.cfa_words && (rule.fp_words || !rule.from_fp) &&
                     module->lifetime != MODULE_ICONV && !module_is_loader(module);
        rule.permanent = rule.plain && module->lifetime == MODULE_PERMANENT;
        rules_add(request->pc, rule);
    }
    request->rule = rule;
}

union rule lookup_rule(uintptr_t pc, enum unwind_lock_mode lock_mode, bool is_guess)
{
    struct request request = { .pc = pc, .is_guess = is_guess };
    unwind_lock_run(lock_mode, add_rule, &request);
    return request.rule;
}
