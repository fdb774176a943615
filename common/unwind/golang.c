#include "common/unwind/golang.h"

#include "common/unwind/pclntab.h"

enum role {
    ROLE_PLAIN,
    ROLE_FIRST,       /* Of a goroutine, of a thread, or of the scheduler once it has left a goroutine. */
    ROLE_INJECTED,    /* A signal handler made up its call, so it returns to the interrupted instruction. */
    ROLE_MOVES_SP,    /* To the thread's own stack, as a rule. */
    ROLE_CALLS_C,     /* Likewise, and it notes where the goroutine stands. */
    ROLE_CALLED_BACK, /* From C. It makes up a frame on the goroutine's stack, which leads past the C frames.
                       */
};

/* By name, because Go numbers them anew in each release, and 1.16 has no flags. */
static const struct {
    char name[32];
    enum role role;
} roles[] = {
    { "runtime.goexit", ROLE_FIRST },
    { "runtime.mstart", ROLE_FIRST },
    { "runtime.rt0_go", ROLE_FIRST },
    { "runtime.mcall", ROLE_FIRST },
    { "runtime.morestack", ROLE_FIRST },
    { "runtime.gogo", ROLE_FIRST },
    { "gogo", ROLE_FIRST },
    { "runtime.asyncPreempt", ROLE_INJECTED },
    { "runtime.sigpanic", ROLE_INJECTED },
    { "runtime.systemstack", ROLE_MOVES_SP },
    { "runtime.nanotime1", ROLE_MOVES_SP },
    { "runtime.walltime1", ROLE_MOVES_SP },
    { "runtime.asmcgocall", ROLE_CALLS_C },
    { "runtime.cgocallback", ROLE_CALLED_BACK },
};

/* A function at one of its instructions. */
struct place {
    struct pclntab table;
    struct go_function function;
    enum role role;
    uintptr_t size; /* Of its frame, without what the call pushed. */
};

/* The same in each process, wherever the module is loaded. */
static uint64_t layout_of(const struct segments *segments)
{
    uint64_t hash = 1;
    for (const ElfW(Phdr) *header = segments->headers; header < segments->headers + segments->count; header++)
        hash = ((hash ^ header->p_vaddr) * 0x9e3779b97f4a7c15 ^ header->p_filesz) * 0xff51afd7ed558ccd;
    return hash;
}

static bool open_table(struct pclntab *table, struct image *image)
{
    enum { REMEMBERED = 64 };
    static struct {
        uint64_t layout;
        uintptr_t module; /* The file's address. 0: it is not Go's. */
    } searches[REMEMBERED];
    static unsigned next;
    uint64_t layout = layout_of(&image->segments);
    uintptr_t bias = image->segments.bias;
    for (unsigned i = 0; i < REMEMBERED; i++)
        if (searches[i].layout == layout &&
            (!searches[i].module || pclntab_open(table, image, bias + searches[i].module)))
            return searches[i].module;
    uintptr_t module = pclntab_find_module(image);
    searches[next].module = module ? module - bias : 0;
    searches[next].layout = layout;
    next = (next + 1) % REMEMBERED;
    return module && pclntab_open(table, image, module);
}

static int32_t frame_size_at(const struct pclntab *table, uintptr_t pc, struct go_function *function)
{
    return pclntab_function_at(table, pc - 1, function)
               ? pclntab_value(table, function, function->frame_sizes, pc - 1)
               : -1;
}

static bool find_place(struct image *image, uintptr_t pc, struct place *place)
{
    int32_t size = open_table(&place->table, image) ? frame_size_at(&place->table, pc, &place->function) : -1;
    if (size < 0 || size % WORD)
        return false;
    char name[sizeof roles->name];
    size_t length = pclntab_string(&place->table, place->function.name, name, sizeof name);
    place->size = size;
    place->role = place->function.writes_sp ? ROLE_MOVES_SP : ROLE_PLAIN;
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (memcmp(roles[i].name, name, length + 1) == 0)
            place->role = roles[i].role;
    return true;
}

/* From SP up to the return address. A function that has a frame keeps the caller's FP just below that. */
static uintptr_t return_offset(uintptr_t size)
{
    return ARCH_CALL_WORDS ? size : 0;
}

union rule golang_rule(struct image *image, uintptr_t pc)
{
    struct place place;
    if (!find_place(image, pc, &place))
        return (union rule){ .kind = RULE_UNKNOWN };
    if (place.role == ROLE_FIRST)
        return (union rule){ .kind = RULE_FIRST };
    uintptr_t cfa_words = place.size / WORD + ARCH_CALL_WORDS;
    uintptr_t pc_words = cfa_words - return_offset(place.size) / WORD;
    if (place.role != ROLE_PLAIN || cfa_words >> RULE_CFA_BITS || (pc_words + 1) >> RULE_SLOT_BITS)
        return (union rule){ .kind = RULE_FULL_STEP };
    return (union rule){ .kind = RULE_OFFSET,
                         .cfa_words = cfa_words,
                         .pc_words = pc_words,
                         .fp_words = place.size ? pc_words + 1 : 0 };
}

/* A step from a frame whose true SP is to be found. */
struct search {
    struct place place;
    struct reader *stack;
    struct registers frame, caller;
};

static bool step_from(struct search *search, uintptr_t sp)
{
    uintptr_t size = search->place.size, slot = sp + return_offset(size);
    struct registers *caller = &search->caller;
    *caller =
        (struct registers){ .sp = sp + size + (uintptr_t)ARCH_CALL_WORDS * WORD, .fp = search->frame.fp };
    if (ARCH_LINK >= 0 && !size) {
        caller->pc = search->frame.context ? *arch_entry_return_slot(search->frame.context) : 0;
        return caller->pc;
    }
    return sp % WORD == 0 && reader_word(search->stack, slot, &caller->pc) &&
           (!size || reader_word(search->stack, slot - WORD, &caller->fp));
}

/* Whether that SP leads to a call of this very function or, unless `is_strict`, to a call of a pointer. */
static bool leads_to_call(struct search *search, uintptr_t sp, bool is_strict)
{
    struct image *image = search->place.table.image;
    uint8_t code[WORD];
    if (!step_from(search, sp))
        return false;
    uintptr_t pc = search->caller.pc;
    const ElfW(Phdr) *segment = segment_find(&image->segments, PT_LOAD, pc);
    if (!segment || !(segment->p_flags & PF_X) || !reader_word(&image->reader, pc - WORD, code))
        return false;
    struct branch call = arch_call_before(code + WORD, pc);
    return call.kind == BRANCH_DIRECT ? call.address == search->place.function.start
                                      : call.kind != BRANCH_NONE && !is_strict;
}

/* asmcgocall() saves the goroutine and how deep its stack is, or else 0 and SP. That holds even when FP is
 * hidden, or a call back into Go has moved the stack. */
static bool try_saved_goroutine(struct search *search)
{
    static const struct {
        uint8_t goroutine, depth;
    } slots[] = { { 8, 0 }, { 48, 40 }, { 0, 8 } }; /* x86-64, its older releases, and AArch64. */
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        uintptr_t goroutine, depth, top;
        if (reader_word(search->stack, search->frame.sp + slots[i].goroutine, &goroutine) &&
            reader_word(search->stack, search->frame.sp + slots[i].depth, &depth) &&
            (!goroutine || reader_word(search->stack, goroutine + WORD, &top)) &&
            leads_to_call(search, goroutine ? top - depth : depth, true))
            return true;
    }
    return false;
}

/* Before Go 1.21, systemstack() has no frame, so FP is its caller's. The return address is below that, at
 * just the distance that the table gives for it. */
static bool try_below_fp(struct search *search)
{
    enum { LARGEST_CALLER = 2048 };
    struct go_function caller;
    for (int32_t size = WORD; size <= LARGEST_CALLER; size += WORD)
        if (leads_to_call(search, search->frame.fp - size, true) &&
            frame_size_at(&search->place.table, search->caller.pc, &caller) == size)
            return true;
    return false;
}

/* No call comes before such a return address: it is an interrupted instruction, or may start a function. */
static bool step_from_made_up_call(struct search *search)
{
    struct registers *caller = &search->caller;
    struct go_function function;
    if (!step_from(search, search->frame.sp))
        return false;
    if (search->place.role == ROLE_INJECTED) {
        caller->pc++;
        caller->sp += ARCH_LINK >= 0 ? 2 * WORD : 0; /* There the handler saved the link register. */
    } else if (pclntab_function_at(&search->place.table, caller->pc, &function)) {
        caller->pc += function.start == caller->pc;
    }
    return true;
}

static bool find_caller(struct search *search)
{
    const struct place *place = &search->place;
    uintptr_t sp = search->frame.sp, sp_by_fp = search->frame.fp + WORD - return_offset(place->size);
    if (place->role == ROLE_PLAIN)
        return step_from(search, sp);
    if (place->role == ROLE_INJECTED || place->role == ROLE_CALLED_BACK)
        return step_from_made_up_call(search);
    if (place->role == ROLE_CALLS_C && try_saved_goroutine(search))
        return true;
    for (int is_strict = 1; is_strict >= 0; is_strict--)
        if ((place->size && leads_to_call(search, sp_by_fp, is_strict)) ||
            leads_to_call(search, sp, is_strict) ||
            (ARCH_CALL_WORDS && is_strict && !place->size && try_below_fp(search)))
            return true;
    return false;
}

bool golang_step(struct image *image, struct reader *stack, struct registers *frame)
{
    struct search search = { .stack = stack, .frame = *frame };
    if (!find_place(image, frame->pc, &search.place) || !find_caller(&search))
        return false;
    *frame = search.caller;
    return true;
}
