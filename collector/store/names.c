#include "collector/store/names.h"

#include "collector/store/modules.h"
#include "collector/store/records.h"
#include "collector/store/stacks.h"
#include "collector/system/recording.h"

#include <fcntl.h>
#include <semaphore.h>

/* A build or a test suite runs thousands of programs: not all of their tables can stay in memory. */
enum { OPEN_SOURCES = 48 };

struct names names;

struct question {
    const struct module *module;
    uint32_t module_id, location;
    uint64_t address;
    enum symbol_quality quality;
    size_t first_frame, frame_count;
    uint32_t callee; /* A location of the same module: this one can be a wrapper's only if that is. */
    bool is_suspect; /* It may be a wrapper's, and has yet to be read for that. */
};

/* Belongs to the naming thread while `is_out` is set and `is_done` is not. */
static struct {
    ARRAY(struct question) questions;
    ARRAY(struct symbol_frame) frames;
    struct intern strings, problems;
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

static void receive(void *questions, size_t index, const struct symbol_frame *frames, size_t count)
{
    struct question *question = ((struct question **)questions)[index];
    question->first_frame = batch.frames.count;
    question->frame_count = count;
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
    ARRAY(struct question *) chosen = { 0 };
    for (struct question *question = run; question < run + count; question++)
        if (question->is_suspect == suspects) {
            array_push(&addresses, question->address);
            array_push(&chosen, question);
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
        if (question->is_suspect && question->frame_count &&
            batch.frames.items[question->first_frame].is_wrapper)
            *idmap_at(&wrappers, 0, question->location) = true;
    for (struct question *question = run; question < run + count; question++)
        if ((question->is_suspect = question->callee && idmap_get(&wrappers, 0, question->callee)))
            question->callee = 0;
    idmap_free(&wrappers);
}

static void answer_batch(void)
{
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
            run[i].quality = quality;
    }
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

void names_give(uint32_t id, enum symbol_quality quality, const struct symbol_frame *frames, size_t count)
{
    struct location *location = &stacks.locations.items[id];
    location->quality = quality;
    location->first_frame = names.frames.count;
    location->frame_count = count;
    location->wrappers = symbol_count_wrappers(frames, count);
    for (const struct symbol_frame *frame = frames; frame < frames + count; frame++)
        array_push(&names.frames,
                   (struct named_frame){ find_function(location->module, frame),
                                         intern_add(&names.strings, frame->file), frame->line });
}

static void take_in_batch(void)
{
    array_each(question, &batch.questions)
        names_give(question->location, question->quality, &batch.frames.items[question->first_frame],
                   question->frame_count);
    static uint32_t noted;
    while (noted < batch.problems.strings.count)
        note_text(NULL, "%s", intern_text(&batch.problems, ++noted));
    batch.questions.count = batch.frames.count = 0;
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

void names_want(uint32_t location, uint32_t callee)
{
    struct location *entry = &stacks.locations.items[location];
    entry->callee = entry->wanted ? entry->callee : callee;
    if (entry->module && !entry->wanted && module_get(entry->module)->identity.kind != SYMBOL_SCRIPT)
        array_push(&wanted, location);
    entry->wanted = true;
}

static bool take_back_batch(void)
{
    if (is_out && is_done)
        take_in_batch();
    return !is_out;
}

bool names_close_source(uint32_t module)
{
    if (!take_back_batch())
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

/* In a stack of an allocation, a wrapper is innermost, or calls another or a library. In other stacks its
 * callee may be anywhere. With no modes there are scopes, which may have any. */
static struct question question_about(uint32_t id)
{
    const struct location *location = &stacks.locations.items[id],
                          *callee = &stacks.locations.items[location->callee];
    struct question question = { module_get(location->module), location->module, id,
                                 .address = location->address };
    uint32_t modes = recording.settings.modes & ~(MODE_LEAKS | MODE_TIMERS);
    if (modes != MODE_ALLOCATIONS)
        question.is_suspect = !modes || modes & (MODE_ALLOCATIONS | MODE_FAULTS);
    else if (callee->module != location->module || callee->wrappers)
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
        else if (module->identity.kind != SYMBOL_JIT || !location->frame_count)
            array_push(&batch.questions, question_about(*id));
    }
    wanted.count = left;
    if (batch.questions.count)
        hand_over();
    return !is_out;
}
