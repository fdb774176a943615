/* versions.c: tells which CPython a module is, and where that one has its fields. */
#include "common/runtimes/python/python.h"
#include "common/unwind/tables.h"

#include <stdio.h>

#define EVALUATOR "_PyEval_EvalFrameDefault"

enum { IS_TOLD = 0x8000, RELEASE_CANDIDATE = 0xc, TOLD_FREE_THREADED = 2 };

static const struct {
    uint16_t member;
    uint16_t cells[PYTHON_NEWEST - PYTHON_OLDEST + 1];
} fields[] = {
#define TOLD(word) (IS_TOLD | (word))
#define ROW(name, ...) { offsetof(struct python, name), { __VA_ARGS__ } },
    PYTHON_FIELDS(ROW)
};

/* As PY_VERSION_HEX, or 0. Before 3.11 only its functions tell. */
static uint32_t find_version(const struct runtime_module *module)
{
    uintptr_t version = module->find(module, "Py_Version").start;
    return version                                         ? python_word(module->memory, version)
           : module->find(module, "Py_NewRef").start       ? 0x030a00f0
           : module->find(module, "PyFrame_GetBack").start ? 0x030900f0
                                                           : 0;
}

static bool read_layout(struct python *python, struct reader *memory)
{
    uintptr_t told = python->runtime.state.start, cookie = python_word(memory, told);
    if (python->minor >= 13 && memcmp(&cookie, "xdebugpy", sizeof cookie) != 0)
        return false;
    python->is_free_threaded = python->minor >= 13 && python_word(memory, told + TOLD_FREE_THREADED * WORD);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        uint16_t cell = fields[i].cells[python->minor - PYTHON_OLDEST];
        cell = cell & IS_TOLD ? python_word(memory, told + (cell - IS_TOLD) * WORD) : cell;
        memcpy((char *)python + fields[i].member, &cell, sizeof cell);
    }
    /* A fork of CPython, or a build that traces references, has other objects. */
    return python_word(memory, python->code_type + python->header + TYPE_BASIC_BYTES) == python->code_bytes &&
           python->interpreters + 2U * WORD <= python->runtime.state.size;
}

/* The target of the next conditional jump from `*at` on that leaves the function, or 0. */
static uintptr_t next_exit(const struct runtime_module *module, struct range function, uintptr_t *at)
{
    uint8_t code[WORD];
    while (range_holds(function, ++*at) && reader_word(module->memory, *at, code)) {
        uintptr_t target = arch_conditional_jump(code, *at);
        if (target && !range_holds(function, target) && segment_at(&module->image->segments, target))
            return target;
    }
    return 0;
}

/* The compiler moves what seldom runs to a function of its own, which a stripped build does not name. But no
 * other function is the target of many conditional jumps. */
static struct range find_cold_part(const struct runtime_module *module, struct range hot)
{
    enum { ENOUGH_JUMPS = 4, MOST_CANDIDATES = 16 };
    uintptr_t first = hot.start, target;
    for (int tried = 0; tried < MOST_CANDIDATES && (target = next_exit(module, hot, &first)); tried++) {
        struct function function = tables_function(module->image, target + 1);
        struct range cold = { function.start, function.length };
        int jumps = 0;
        for (uintptr_t at = first; jumps < ENOUGH_JUMPS && (target = next_exit(module, hot, &at));)
            jumps += range_holds(cold, target) && target != cold.start;
        if (jumps == ENOUGH_JUMPS)
            return cold;
    }
    return (struct range){ 0 };
}

static bool open_python(union runtime_copy *into, const struct runtime_module *module, char *what,
                        size_t size)
{
    uint32_t version = find_version(module), minor = version >> 16 & 0xff;
    struct python *python = (struct python *)into;
    *python = (struct python){
        .runtime = { .nests_calls = minor >= 11,
                     .state = module->find(module, "_PyRuntime"),
                     .evaluators = { module->find(module, EVALUATOR) } },
        .code_type = module->find(module, "PyCode_Type").start,
        .this_thread = module->find(module, "PyGILState_GetThisThreadState").start,
        .uses_dynamic_tls = minor >= 15 && !module->is_program,
        .is_command = strstr(module->program, "python"),
        .minor = minor,
    };
    bool is_early = (version >> 4 & 0xf) < RELEASE_CANDIDATE;
    bool is_known = version >> 24 == 3 && minor >= PYTHON_OLDEST && minor <= PYTHON_NEWEST;
    if (is_known && !is_early && python->this_thread && read_layout(python, module->memory)) {
        python->runtime.evaluators[1] = find_cold_part(module, python->runtime.evaluators[0]);
        return true;
    }
    if (version)
        snprintf(what, size, "%sCPython %u.%u",
                 !is_known  ? ""
                 : is_early ? "a preview of "
                            : "a variant of ",
                 version >> 24, minor);
    else
        snprintf(what, size, "a CPython before 3.%d", PYTHON_OLDEST);
    return false;
}

const struct language python_language = { EVALUATOR,   "python",        open_python,
                                          python_walk, python_describe, python_name_thread };
