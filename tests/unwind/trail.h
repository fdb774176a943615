/* trail.h: a program's own record of its calls, to check walks against without any unwinder. */
#pragma once

#include "tests/subject.h"
#include "tests/unwind/compare.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

/* One for each active call, in the frame of the function called. */
struct trail {
    const struct trail *caller;
    uintptr_t return_address;
};

#define TRAIL(caller) (&(struct trail){ (caller), (uintptr_t)__builtin_return_address(0) })

/* Whether the stack has the trail's calls as its innermost frames after `skipped`, as far as it goes. A link
 * without an address stands for frames that are not on the trail. */
static inline bool stack_follows(const struct unwind_stack *stack, unsigned skipped,
                                 const struct trail *trail)
{
    int index = (int)stack->depth - 1 - (int)skipped;
    for (bool gap = false; trail && index >= 0; trail = trail->caller) {
        if (stack->frames[index] == UNWIND_ELIDED)
            return stack->depth > UNWIND_MAX_DEPTH / 2;
        uint64_t frame = compare_frame_at(trail->return_address - 1);
        while (trail->return_address && gap && index > 0 && stack->frames[index] != frame)
            index--;
        gap = !trail->return_address;
        if (!gap && stack->frames[index--] != frame)
            return false;
    }
    return !trail || compare_is_excused(stack);
}

/* Allocates, checks the walk against the trail, and returns it. */
DISTINCT __attribute__((unused)) static const struct unwind_stack *walk_here(const struct trail *trail)
{
    void *block = malloc(1);
    USE(block);
    free(block);
    const struct unwind_stack *stack = compare_last_stack(false);
    REQUIRE(stack_follows(stack, 1, TRAIL(trail)));
    return stack;
}

/* The same from SIGPROF. */
DISTINCT __attribute__((unused)) static const struct unwind_stack *sample_here(const struct trail *trail)
{
    REQUIRE(raise(SIGPROF) == 0);
    const struct unwind_stack *stack = compare_last_stack(true);
    REQUIRE(stack_follows(stack, 1, &(struct trail){ TRAIL(trail), 0 }));
    return stack;
}

static inline bool is_whole_or_excused(const struct unwind_stack *stack)
{
    return !stack->truncated || compare_is_excused(stack);
}

static inline void require_whole_stack(const struct trail *trail)
{
    struct trail gap = { trail, 0 }; /* This function may or may not be inlined. */
    REQUIRE(!walk_here(&gap)->truncated);
    REQUIRE(!sample_here(&gap)->truncated);
}

/* Memory between two pages that cannot be read. */
static inline char *map_fenced(size_t size)
{
    size_t page = getpagesize();
    char *memory = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && mprotect(memory + page, size, PROT_READ | PROT_WRITE) == 0);
    return memory + page;
}

static inline void unmap_fenced(char *memory, size_t size)
{
    size_t page = getpagesize();
    REQUIRE(munmap(memory - page, size + 2 * page) == 0);
}

struct test_case {
    const char *name;
    void (*run)(void);
};

static inline int run_case(const struct test_case *cases, int argc, char **argv)
{
    REQUIRE(argc == 2);
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    REQUIRE(cases->name);
    cases->run();
    return 0;
}
