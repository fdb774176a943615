#include "preload/unwind/learn.h"

enum { LOADER_ENTRY_BYTES = 128 };

struct landmarks learn_landmarks;

struct lesson {
    uintptr_t pc;
    bool doubtful;
    union rule rule;
};

static union rule rule_in(const struct module *module, uintptr_t pc)
{
    if (pc == learn_landmarks.coroutine_return)
        return (union rule){ .kind = RULE_COROUTINE };
    union rule rule = tables_rule(module_image(module), pc);
    if (rule.kind == RULE_NO_TABLE && pc - learn_landmarks.loader_entry < LOADER_ENTRY_BYTES)
        rule.kind = RULE_FIRST;
    return rule;
}

static void learn(void *argument)
{
    struct lesson *lesson = argument;
    if (lesson->doubtful && modules_are_unloading() && !modules_lasting_at(lesson->pc - 1))
        return;
    const struct module *module = modules_find(lesson->pc - 1);
    if (!module) {
        lesson->rule.kind = RULE_NO_TABLE;
        return;
    }
    union rule rule = rules_find(lesson->pc);
    if (rule.kind == RULE_UNKNOWN || rule.module != module - modules) {
        rule = rule_in(module, lesson->pc);
        rule.module = module - modules;
        rule.plain = rule.kind == RULE_OFFSET && rule.pc_words && rule.pc_words <= rule.cfa_words &&
                     rule.fp_words <= rule.cfa_words && (rule.fp_words || !rule.from_fp) &&
                     module->life != MODULE_FLEETING && !module_is_loader(module);
        rule.lasting = rule.plain && module->life == MODULE_LASTING;
        rules_add(lesson->pc, rule);
    }
    lesson->rule = rule;
}

union rule learn_rule(uintptr_t pc, enum gate_patience patience, bool doubtful)
{
    struct lesson lesson = { .pc = pc, .doubtful = doubtful };
    gate_run(patience, learn, &lesson);
    return lesson.rule;
}
