#include "collector/store/names.h"

#include "collector/store/calls.h"
#include "collector/store/modules.h"
#include "collector/store/records.h"
#include "collector/store/stacks.h"
#include "collector/system/recording.h"

#include <fcntl.h>
#include <semaphore.h>

/* A build or a test suite runs thousands of programs: not all of their tables can stay in memory. */
enum { OPEN_SOURCES = 48 };

/* Where a wrapper may be, in the stacks that have a location. To look for one takes time. */
enum need {
    NEED_NOTHING,
    NEED_NAME,
    NEED_INNER_WRAPPERS, /* In a stack of an allocation, it is innermost, or calls another or a library. */
    NEED_ALL_WRAPPERS,   /* Among other stacks, its first callee may be anywhere. */
};

struct names names;

struct answer {
    enum symbol_quality quality;
    size_t first_frame, frame_count;
};

struct question {
    const struct module *module;
    uint32_t module_id, location;
    uint64_t address;
    struct answer answer;
    uint32_t callee; /* A location of the same module: this one can be a wrapper's only if that is. */
    bool is_suspect; /* It may be a wrapper's, and has yet to be read for that. */
    uint8_t need;
};

struct call_question {
    struct symbol_place caller, callee; /* With no source yet. */
    uint32_t call, first_step, step_count;
    bool opens_region;
};

/* Becomes a struct call_step. */
struct step {
    struct symbol_tail_call found;
    struct answer choice;
};

/* Belongs to the naming thread while `is_out` is set and `is_done` is not. */
static struct {
    ARRAY(struct question) questions;
    ARRAY(struct symbol_frame) frames;
    struct intern strings, problems;
    ARRAY(struct call_question) calls;
    ARRAY(struct step) steps;
    ARRAY(const struct module *) modules; /* By id. */
} batch;

static bool is_out;
static _Atomic bool is_done;
static sem_t work;

static ARRAY(uint32_t) wanted;
static struct idmap function_ids;

/* The latest first. They belong to whichever thread has the batch. */
static struct open_source {
    const struct module *module;
    struct symbol_source *source;
} recent[OPEN_SOURCES];

static struct symbol_source *source_for(const struct module *module)
{
    size_t i = 0;
    while (i < OPEN_SOURCES - 1 && recent[i].module != module)
        i++;
    struct open_source found = recent[i];
    if (found.module != module) {
        symbol_source_close(found.source);
        found.module = module;
        found.source =
            symbol_source_open(&module->identity, module->fd < 0 ? -1 : fcntl(module->fd, F_DUPFD_CLOEXEC, 0),
                               &(struct symbol_search){ 0 });
    }
    memmove(recent + 1, recent, i * sizeof *recent);
    recent[0] = found;
    return found.source;
}

static const char *keep(const char *text)
{
    uint32_t id = intern_add(&batch.strings, text);
    return intern_text(&batch.strings, id);
}

static void receive(void *answers, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct answer *answer = ((struct answer **)answers)[index];
    answer->first_frame = batch.frames.count;
    answer->frame_count = count;
    for (size_t i = 0; i < count; i++) {
        struct symbol_frame frame = frames[i];
        frame.name = keep(frame.name);
        frame.file = keep(frame.file);
        frame.function_file = keep(frame.function_file);
        array_push(&batch.frames, frame);
    }
}

static int compare_questions(const void *a, const void *b)
{
    const struct question *left = a, *right = b;
    return left->module_id != right->module_id ? COMPARE(left->module_id, right->module_id)
                                               : COMPARE(left->address, right->address);
}

/* Answers those of one module's questions that are suspects, or those that are not. Returns how many. */
static size_t answer(struct symbol_source *source, struct question *run, size_t count, bool suspects)
{
    ARRAY(uint64_t) addresses = { 0 };
    ARRAY(struct answer *) chosen = { 0 };
    for (struct question *question = run; question < run + count; question++)
        if (question->is_suspect == suspects) {
            array_push(&addresses, question->address);
            array_push(&chosen, &question->answer);
        }
    symbol_source_skip_wrappers(source, !suspects);
    count = addresses.count;
    if (count)
        symbol_source_resolve(source, addresses.items, count, receive, chosen.items);
    array_free(&addresses);
    array_free(&chosen);
    return count;
}

/* The callers of the wrappers that have just been found. */
static void find_suspects(struct question *run, size_t count)
{
    struct idmap wrappers = { 0 };
    for (const struct question *question = run; question < run + count; question++)
        if (question->is_suspect && question->answer.frame_count &&
            batch.frames.items[question->answer.first_frame].is_wrapper)
            *idmap_at(&wrappers, 0, question->location) = true;
    for (struct question *question = run; question < run + count; question++)
        if ((question->is_suspect = question->callee && idmap_get(&wrappers, 0, question->callee)))
            question->callee = 0;
    idmap_free(&wrappers);
}

static struct symbol_place open_place(struct symbol_place place)
{
    place.source = place.module ? source_for(batch.modules.items[place.module]) : NULL;
    return place;
}

static bool find_library(void *searches_left, const char *name, struct symbol_place *library)
{
    uint32_t found = 0;
    for (uint32_t id = 1; id < batch.modules.count; id++)
        if (strcmp(lbasename(batch.modules.items[id]->identity.path), name) == 0)
            found = found ? UINT32_MAX : id;
    /* No more may be opened than stay open. */
    if (!found || found == UINT32_MAX || batch.modules.items[found]->is_ours ||
        (*(int *)searches_left)-- <= 0)
        return false;
    *library = open_place((struct symbol_place){ .module = found });
    return true;
}

static int compare_calls(const void *a, const void *b)
{
    const struct call_question *left = a, *right = b;
    return COMPARE(left->caller.module, right->caller.module)
               ?: COMPARE(left->callee.module, right->callee.module) ?: COMPARE(left->caller.address, right->caller.address);
}

static void answer_call(struct call_question *question)
{
    struct symbol_place caller = open_place(question->caller), callee = open_place(question->callee);
    struct symbol_libraries libraries = { find_library, &(int){ OPEN_SOURCES - 2 } };
    struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS + 1];
    size_t jumps = question->opens_region ? symbol_find_later_tail_calls(caller, &libraries, found)
                                          : symbol_find_tail_calls(caller, callee, &libraries, found);
    found[jumps] = (struct symbol_tail_call){ callee, true };
    question->first_step = batch.steps.count;
    for (size_t i = 0; i <= jumps; i++) {
        struct step step = { .found = found[i] };
        if (!i || found[i - 1].is_exact)
            symbol_choose_callee(i ? found[i - 1].jump : caller, i, found[i].jump, receive,
                                 &(struct answer *){ &step.choice });
        if (step.choice.frame_count)
            step.choice.quality = symbol_source_quality(found[i].jump.source);
        if (jumps || step.choice.frame_count)
            array_push(&batch.steps, step);
    }
    question->step_count = batch.steps.count - question->first_step;
}

/* A module's calls follow its names, while its source is open. */
static void answer_calls_up_to(uint32_t module, size_t *next)
{
    for (; *next < batch.calls.count && batch.calls.items[*next].caller.module <= module; ++*next)
        answer_call(&batch.calls.items[*next]);
}

static void answer_batch(void)
{
    size_t next_call = 0;
    array_sort(&batch.calls, compare_calls);
    array_sort(&batch.questions, compare_questions);
    for (size_t first = 0, count; first < batch.questions.count; first += count) {
        struct question *run = &batch.questions.items[first];
        for (count = 0; first + count < batch.questions.count && run[count].module == run->module;)
            count++;
        struct symbol_source *source = source_for(run->module);
        answer(source, run, count, false);
        while (answer(source, run, count, true))
            find_suspects(run, count);
        intern_add(&batch.problems, symbol_source_problem(source));
        enum symbol_quality quality = symbol_source_quality(source);
        for (size_t i = 0; i < count; i++)
            run[i].answer.quality = quality;
        answer_calls_up_to(run->module_id, &next_call);
    }
    answer_calls_up_to(UINT32_MAX, &next_call);
}

static void *serve(void *unused)
{
    for (;;)
        if (sem_wait(&work) == 0) {
            answer_batch();
            is_done = true;
            arena_wake_collector(recording.arena);
        }
    return unused;
}

static uint32_t find_function(uint32_t module, const struct symbol_frame *frame)
{
    struct record_function function = { module, intern_add(&names.strings, frame->name),
                                        intern_add(&names.strings, frame->function_file),
                                        frame->function_line, frame->function_address };
    uint64_t hash =
        (function.name << 32 | function.file) ^ (function.address + function.line) * 0x9e3779b97f4a7c15;
    for (;; hash++) {
        uint32_t *id = idmap_at(&function_ids, module, hash);
        if (!*id) {
            array_push(&names.functions, function);
            return *id = names.functions.count;
        }
        if (memcmp(&names.functions.items[*id - 1], &function, sizeof function) == 0)
            return *id;
    }
}

static struct naming store_frames(uint32_t module, enum symbol_quality quality,
                                  const struct symbol_frame *frames, size_t count)
{
    struct naming naming = { names.frames.count, count, symbol_quality_of(frames, quality),
                             symbol_count_wrappers(frames, count) };
    for (const struct symbol_frame *frame = frames; frame < frames + count; frame++)
        array_push(&names.frames,
                   (struct named_frame){ find_function(module, frame),
                                         intern_add(&names.strings, frame->file), frame->line });
    return naming;
}

void names_give(uint32_t id, enum symbol_quality quality, const struct symbol_frame *frames, size_t count)
{
    struct location *location = &stacks.locations.items[id];
    location->naming = store_frames(location->module, quality, frames, count);
}

static struct naming store_answer(uint32_t module, const struct answer *answer)
{
    return answer->frame_count ? store_frames(module, answer->quality,
                                              &batch.frames.items[answer->first_frame], answer->frame_count)
                               : (struct naming){ 0 };
}

/* A scope may need more than the recording did. Then the location has no name until it is asked again. */
static void want(uint32_t id, uint32_t callee, enum need need)
{
    struct location *location = &stacks.locations.items[id];
    if (need <= location->need || !location->module)
        return;
    const struct symbol_module *module = &module_get(location->module)->identity;
    if (module->kind == SYMBOL_SCRIPT || (location->need && module->kind != SYMBOL_ELF))
        return;
    if (location->need)
        location->naming = (struct naming){ 0 };
    location->need = need;
    location->callee = callee;
    array_push(&wanted, id);
}

static void take_in_call(const struct call_question *question)
{
    struct call *call = &calls.all.items[question->call];
    call->first_step = calls.steps.count;
    call->step_count = question->step_count;
    for (uint32_t i = 0; i < question->step_count; i++) {
        const struct step *step = &batch.steps.items[question->first_step + i];
        uint32_t location = i + 1 < question->step_count
                                ? stack_find_location(step->found.jump.module, step->found.jump.address)
                                : call->callee;
        if (i)
            want(calls.steps.items[calls.steps.count - 1].location, location,
                 stacks.locations.items[call->caller].need);
        array_push(&calls.steps, (struct call_step){ location, step->found.is_exact,
                                                     store_answer(step->found.jump.module, &step->choice) });
    }
}

static void take_in_batch(void)
{
    array_each(question, &batch.calls)
        take_in_call(question);
    calls.answered += batch.calls.count;
    array_each(question, &batch.questions) {
        struct location *location = &stacks.locations.items[question->location];
        if (location->need == question->need)
            location->naming = store_answer(question->module_id, &question->answer);
    }
    static uint32_t noted;
    while (noted < batch.problems.strings.count)
        note_text(NULL, "%s", intern_text(&batch.problems, ++noted));
    batch.questions.count = batch.frames.count = batch.calls.count = batch.steps.count = 0;
    intern_free(&batch.strings);
    is_out = false;
    is_done = false;
}

static void hand_over(void)
{
    static bool has_thread;
    pthread_t thread;
    is_out = true;
    if (has_thread ||
        (has_thread = sem_init(&work, 0, 0) == 0 && pthread_create(&thread, NULL, serve, NULL) == 0)) {
        sem_post(&work);
    } else { /* A limit on processes or on address space. */
        answer_batch();
        take_in_batch();
    }
}

void names_want(uint32_t location, uint32_t callee, uint32_t modes)
{
    want(location, callee,
         !(modes & (MODE_ALLOCATIONS | MODE_FAULTS))                 ? NEED_NAME
         : (modes & ~(MODE_LEAKS | MODE_TIMERS)) == MODE_ALLOCATIONS ? NEED_INNER_WRAPPERS
                                                                     : NEED_ALL_WRAPPERS);
}

static bool take_back_batch(void)
{
    if (is_out && is_done)
        take_in_batch();
    return !is_out;
}

static struct symbol_place place_of(uint32_t id)
{
    const struct location *location = &stacks.locations.items[id];
    return (struct symbol_place){ .module = location->module, .address = location->address };
}

bool names_close_source(uint32_t module)
{
    if (!take_back_batch())
        return false;
    for (size_t i = calls.answered; i < calls.all.count; i++)
        if (place_of(calls.all.items[i].caller).module == module ||
            place_of(calls.all.items[i].callee).module == module)
            return false;
    array_each(id, &wanted)
        if (stacks.locations.items[*id].module == module)
            return false;
    for (size_t i = 0; i < OPEN_SOURCES; i++)
        if (recent[i].module == module_get(module)) {
            symbol_source_close(recent[i].source);
            memmove(recent + i, recent + i + 1, (OPEN_SOURCES - 1 - i) * sizeof *recent);
            recent[OPEN_SOURCES - 1] = (struct open_source){ 0 };
        }
    return true;
}

static struct question question_about(uint32_t id)
{
    const struct location *location = &stacks.locations.items[id],
                          *callee = &stacks.locations.items[location->callee];
    struct question question = { module_get(location->module), location->module, id,
                                 .address = location->address, .need = location->need };
    if (location->need != NEED_INNER_WRAPPERS)
        question.is_suspect = location->need == NEED_ALL_WRAPPERS;
    else if (callee->module != location->module || callee->naming.wrappers)
        question.is_suspect = true;
    else
        question.callee = location->callee;
    return question;
}

bool names_poll(bool thorough)
{
    if (!take_back_batch())
        return false;

    size_t left = 0;
    array_each(id, &wanted) {
        const struct location *location = &stacks.locations.items[*id];
        const struct module *module = module_get(location->module);
        if (module->identity.kind == SYMBOL_JIT && !thorough)
            wanted.items[left++] = *id;
        else if (module->identity.kind != SYMBOL_JIT || !location->naming.frame_count)
            array_push(&batch.questions, question_about(*id));
    }
    wanted.count = left;
    for (size_t i = calls.answered; i < calls.all.count; i++)
        array_push(&batch.calls,
                   (struct call_question){ place_of(calls.all.items[i].caller),
                                           place_of(calls.all.items[i].callee), .call = i,
                                           .opens_region = call_opens_region(calls.all.items[i].callee) });
    if (!batch.questions.count && !batch.calls.count)
        return true;
    for (uint32_t id = batch.modules.count; id <= module_count(); id++)
        array_push(&batch.modules, id ? module_get(id) : NULL);
    hand_over();
    return !is_out && names_poll(thorough); /* Answers bring new locations. */
}
