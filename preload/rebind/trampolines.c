#include "preload/rebind/trampolines.h"

#include "preload/heap/calls.h"
#include "preload/trampoline.h"

#include <string.h>

enum { TRAMPOLINE_COUNT = 512, ABSENT = 6 };

static struct trampoline {
    trampoline_function *real; /* NULL: free. */
    uintptr_t helper;
    uint8_t kind;
    uint8_t block, size, count, extra, out, buffer; /* Which argument each is, or ABSENT. */
} trampolines[TRAMPOLINE_COUNT];

static _Atomic int trampolines_used;

struct call {
    const struct trampoline *trampoline;
    uintptr_t words[ABSENT + 1]; /* The last is 0. */
};

ALWAYS_INLINE uintptr_t pass_on(const struct call *call)
{
    const uintptr_t *words = call->words;
    return call->trampoline->real(words[0], words[1], words[2], words[3], words[4], words[5]);
}

ALWAYS_INLINE uintptr_t pass_on_unseen(const struct call *call)
{
    inside_enter(INSIDE_ALLOCATOR);
    uintptr_t result = pass_on(call);
    inside_leave(INSIDE_PROGRAM);
    return result;
}

ALWAYS_INLINE bool record_free(const void *block)
{
    return heap_may_hold(block, SPACE_HEAP) && block != local.deleting && heap_freeing(block, SPACE_HEAP);
}

/* The program may have been given any aligned address in the block. */
static bool free_visited(const void *heap, const void *area, void *block, size_t size, void *unused)
{
    (void)heap;
    (void)area;
    (void)unused;
    for (uintptr_t at = (uintptr_t)block; at && at - (uintptr_t)block < size; at += at & -at)
        record_free((void *)at);
    inside_enter(INSIDE_ALLOCATOR);
    return true;
}

static __attribute__((noinline)) void free_heap(uintptr_t visit, uintptr_t heap)
{
    inside_enter(INSIDE_ALLOCATOR);
    if (visit && heap)
        ((bool (*)(uintptr_t, bool, __typeof__(free_visited) *, void *))visit)(heap, true, free_visited,
                                                                               NULL);
    inside_leave(INSIDE_PROGRAM);
}

ALWAYS_INLINE uintptr_t allocate(const struct call *call, struct unwind_caller caller)
{
    const struct trampoline *trampoline = call->trampoline;
    void *block = (void *)call->words[trampoline->block], **out = (void **)call->words[trampoline->out];
    if (block && block == out)
        block = *out;
    size_t size = call->words[trampoline->size];
    if (trampoline->count != ABSENT && __builtin_mul_overflow(size, call->words[trampoline->count], &size))
        size = SIZE_MAX;
    bool was_recorded = block && record_free(block);
    if (trampoline->kind == ENTRY_THROWS) {
        if (!heap_is_watched())
            return pass_on(call);
        uint64_t bytes_to_pass = begin_new(size);
        return (uintptr_t)conclude_new((void *)pass_on(call), size, bytes_to_pass, caller);
    }

    uintptr_t result = pass_on_unseen(call);
    void *made = (void *)result;
    if (trampoline->out != ABSENT) {
        made = (int)result ? NULL : *out;
    } else if (trampoline->kind == ENTRY_STAYS) {
        size_t extra = call->words[trampoline->extra];
        made = result >= size ? block : NULL;
        size = result - size < extra ? result : size + extra;
    } else if (trampoline->kind == ENTRY_COPIES) {
        made = call->words[trampoline->buffer] ? NULL : made;
        size = made ? strlen(made) + 1 : 0;
    }
    if (unlikely(!made && was_recorded && size && trampoline->kind != ENTRY_FREES_ON_FAILURE))
        take_back_free(block);
    if (made && !is_passed_over(size, 1))
        heap_allocated(made, size, SPACE_HEAP, caller);
    return result;
}

/* Every allocator's function takes at most six words, and returns at most one. */
static __attribute__((noinline)) uintptr_t follow(TRAMPOLINE_PARAMETERS, double number)
{
    const struct trampoline *trampoline = &trampolines[(int)number];
    if (!heap_frees_are_watched())
        return trampoline->real(a, b, c, d, e, f);
    struct call call = { trampoline, { a, b, c, d, e, f, 0 } };
    if (trampoline->kind == ENTRY_FREES)
        record_free((void *)call.words[trampoline->block]);
    else if (trampoline->kind == ENTRY_DESTROYS)
        free_heap(trampoline->helper, a);
    else if (trampoline->kind != ENTRY_GUARDS)
        return allocate(&call, UNWIND_CALLER());
    return pass_on_unseen(&call);
}

/* clang-format off */
#define EACH_TRAMPOLINE(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03) \
                      SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)
/* clang-format on */

DEFINE_TRAMPOLINES(EACH_TRAMPOLINE)

static uint8_t position(const struct entry *entry, int shift, const char *letters)
{
    size_t at = strcspn(entry->arguments, letters);
    return entry->arguments[at] ? at + shift : ABSENT;
}

uintptr_t trampoline_open(uintptr_t real, const struct entry *entry, int shift, uintptr_t helper)
{
    int number = 0;
    while (number < TRAMPOLINE_COUNT && trampolines[number].real)
        number++;
    if (number == TRAMPOLINE_COUNT) {
        heap_count_loss(0, 0);
        return 0;
    }
    uint8_t size = position(entry, shift, "s");
    trampolines[number] = (struct trampoline){ .real = (trampoline_function *)real,
                                               .helper = helper,
                                               .kind = entry->kind,
                                               .block = position(entry, shift, "bp"),
                                               .size = size,
                                               .count = strstr(entry->arguments, "ss") ? size + 1 : ABSENT,
                                               .extra = position(entry, shift, "x"),
                                               .out = position(entry, shift, "op"),
                                               .buffer = position(entry, shift, "r") };
    if (number >= trampolines_used)
        trampolines_used = number + 1;
    return trampoline_address(number);
}

void trampolines_close(bool (*is_gone)(uintptr_t real))
{
    for (struct trampoline *trampoline = trampolines; trampoline < trampolines + trampolines_used;
         trampoline++) {
        trampoline_function *real = __atomic_load_n(&trampoline->real, __ATOMIC_ACQUIRE);
        if (real && is_gone((uintptr_t)real))
            __atomic_compare_exchange_n(&trampoline->real, &real, NULL, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE);
    }
}

void *trampoline_bypass(void *function)
{
    for (int number = 0; number < trampolines_used; number++)
        if (trampoline_address(number) == (uintptr_t)function)
            return (void *)trampolines[number].real;
    return function;
}
