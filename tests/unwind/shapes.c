/* shapes.c: every kind of frame, in seeded random nests, so that each walk meets a different previous one. */
#include "common/unwind/arch.h"
#include "tests/unwind/odd_frames.h"
#include "tests/unwind/trail.h"

#include <alloca.h>
#include <ucontext.h>

typedef void shape(const struct trail *trail);

static _Thread_local struct {
    unsigned seed, depth, calls_left, shape_count;
    const struct trail *signalled;
} nest;

static void descend(const struct trail *trail);

static unsigned roll(unsigned sides)
{
    return (unsigned)rand_r(&nest.seed) % sides;
}

DISTINCT static void plain(const struct trail *trail)
{
    descend(TRAIL(trail));
}

/* The same frame as plain(): only the return address differs. */
DISTINCT static void twin(const struct trail *trail)
{
    descend(TRAIL(trail));
    USE(0);
}

DISTINCT static void large(const struct trail *trail)
{
    char room[5000];
    USE(room);
    descend(TRAIL(trail));
}

/* Its room keeps the return addresses of earlier calls, which then all still match. */
DISTINCT static void with_alloca(const struct trail *trail)
{
    USE(alloca(16 * roll(40) + 1));
    descend(TRAIL(trail));
}

DISTINCT static void aligned(const struct trail *trail)
{
    _Alignas(128) char room[128];
    USE(room);
    descend(TRAIL(trail));
}

/* gcc keeps this one's CFA in the frame. */
DISTINCT static void realigned(const struct trail *trail)
{
    _Alignas(64) char room[64];
    USE(room);
    USE(alloca(16 * roll(4) + 1));
    descend(TRAIL(trail));
}

DISTINCT static void called_back(const void *trail)
{
    USE(alloca(roll(2) + 1)); /* Keeps a frame pointer. */
    descend(TRAIL(&((struct trail){ trail, 0 })));
}

static int in_order(const void *one, const void *other, void *trail)
{
    called_back(trail);
    return one < other;
}

DISTINCT static void through_libc(const struct trail *trail)
{
    char pair[2] = { 0 };
    qsort_r(pair, 2, 1, in_order, &(struct trail){ TRAIL(trail), 0 });
}

static void on_signal(int number)
{
    called_back(nest.signalled);
    USE(number);
}

DISTINCT static void through_signal(const struct trail *trail)
{
    nest.signalled = TRAIL(trail);
    REQUIRE(raise(SIGUSR1) == 0);
    nest.signalled = NULL;
}

DISTINCT static void without_table(const struct trail *trail)
{
    call_without_table(TRAIL(trail), called_back);
}

static shape *const shapes[] = { plain,     twin,         large,          with_alloca,  aligned,
                                 realigned, through_libc, through_signal, without_table };
enum { ALL_SHAPES = sizeof shapes / sizeof *shapes, QUICK_SHAPES = 5, SHAPES_WITH_TABLES = ALL_SHAPES - 1 };

DISTINCT static void descend(const struct trail *caller)
{
    const struct trail *trail = TRAIL(caller);
    nest.depth++;
    while (nest.calls_left && roll(16) > nest.depth / 2 + 4) {
        nest.calls_left--;
        if (roll(3))
            shapes[roll(nest.shape_count)](trail);
        else
            REQUIRE(is_whole_or_excused(roll(16) ? walk_here(trail) : sample_here(trail)));
    }
    nest.depth--;
}

static void run_nests(unsigned shape_count)
{
    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_ONSTACK };
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0);
    nest.seed = nest.shape_count = shape_count;
    for (nest.calls_left = 30000; nest.calls_left;)
        descend(NULL);
}

static void quick_frames(void)
{
    run_nests(QUICK_SHAPES);
}

static void frames_with_tables(void)
{
    run_nests(SHAPES_WITH_TABLES);
}

static void frames_without_tables(void)
{
    run_nests(ALL_SHAPES);
}

static void *run_in_thread(void *unused)
{
    frames_with_tables();
    return unused;
}

static void frames_in_threads(void)
{
    pthread_t other = thread_start(run_in_thread, NULL);
    pthread_join(thread_start(run_in_thread, NULL), NULL);
    pthread_join(other, NULL);
}

static void frames_on_signal_stack(void)
{
    enum { SIZE = 1 << 20 };
    REQUIRE(sigaltstack(&(stack_t){ .ss_sp = map_fenced(SIZE), .ss_size = SIZE }, NULL) == 0);
    frames_with_tables();
}

static void frames_in_coroutine(void)
{
    enum { SIZE = 1 << 20 };
    static ucontext_t outside, inside;
    REQUIRE(getcontext(&inside) == 0);
    inside.uc_stack = (stack_t){ .ss_sp = map_fenced(SIZE), .ss_size = SIZE };
    inside.uc_link = &outside;
    makecontext(&inside, frames_without_tables, 0);
    REQUIRE(swapcontext(&outside, &inside) == 0);
}

/* These two leave most of their frames as they found them. Only the first saves the frame pointer. */
DISTINCT static void saves_fp(const struct trail *trail)
{
    USE(alloca(roll(1) + 256));
    walk_here(TRAIL(trail));
}

DISTINCT static void leaves_fp(const struct trail *trail)
{
    char room[256];
    USE(room);
    walk_here(TRAIL(trail));
    REQUIRE(!compare_needs_full_step((uintptr_t)__builtin_return_address(0)));
}

DISTINCT static void lower_half(const struct trail *trail, size_t bytes, shape *next)
{
    USE(alloca(bytes));
    next(TRAIL(trail));
}

DISTINCT static void realigned_half(const struct trail *trail, size_t bytes, shape *next)
{
    _Alignas(256) char room[256];
    USE(room);
    USE(alloca(bytes));
    next(TRAIL(trail));
}

/* Twins, so that a walk through a stale copy of this call's return address shows. */
#define UPPER_HALF(name)                                                                                   \
    DISTINCT static void name(size_t bytes, __typeof__(lower_half) *half, size_t lower_bytes, shape *next) \
    {                                                                                                      \
        USE(alloca(bytes));                                                                                \
        half(TRAIL(NULL), lower_bytes, next);                                                              \
        USE(#name);                                                                                        \
    }
UPPER_HALF(upper_half)
UPPER_HALF(other_upper_half)

/* The innermost frames come to the same place in different ways, past return addresses that all still match.
 */
static void stale_return_addresses(void)
{
    for (int round = 0; round < 20000; round++) {
        size_t bytes = 64 * (1 + roll(4));
        shape *next = roll(2) ? saves_fp : leaves_fp;
        __typeof__(upper_half) *volatile upper = roll(2) ? upper_half : other_upper_half;
        if (round / 100 % 2)
            upper(bytes, lower_half, 512 - bytes, next);
        else
            upper(bytes, realigned_half, 64, next);
    }
}

DISTINCT static void recurse(const struct trail *caller, unsigned depth, unsigned deepest)
{
    const struct trail *trail = TRAIL(caller);
    for (int pass = 0; pass < 2; pass++) {
        const struct unwind_stack *stack = walk_here(trail);
        static uint64_t outer[UNWIND_OUTER_FRAMES];
        if (depth == UNWIND_MAX_DEPTH && pass == 0)
            memcpy(outer, stack->frames, sizeof outer);
        REQUIRE(!stack->truncated);
        REQUIRE(depth > UNWIND_MAX_DEPTH ? memcmp(outer, stack->frames, sizeof outer) == 0
                                         : stack->depth == depth);
        nest.calls_left += stack->depth - stack->kept;
        if (depth == deepest)
            REQUIRE(sample_here(trail)->depth == UNWIND_MAX_DEPTH);
        else if (pass == 0 && depth % 7 < 3) /* So that a shifted stack does not look the same. */
            recurse(trail, depth + 1, deepest);
        else if (pass == 0)
            recurse(&(struct trail){ trail->caller, trail->return_address }, depth + 1, deepest);
    }
}

static void deep_recursion(void)
{
    enum { DEEPEST = 3 * UNWIND_MAX_DEPTH };
    recurse(NULL, walk_here(NULL)->depth + 1, DEEPEST);
    REQUIRE(nest.calls_left < 2 * DEEPEST * 10); /* Most walks bring only a few new frames. */
}

static void sample_past_other_register(const void *trail)
{
    REQUIRE(!sample_here(&(struct trail){ trail, 0 })->truncated);
    walk_here(NULL); /* A hook does not know that register. */
}

DISTINCT static void huge(const struct trail *trail)
{
    char room[3 << 20];
    USE(room);
    require_whole_stack(TRAIL(trail));
}

static void full_steps(void)
{
    call_from_other_register(TRAIL(NULL), sample_past_other_register);
    huge(TRAIL(NULL));
}

/* Ticks land in the PLT, in the vDSO, and in the prologues and epilogues of these. */
DISTINCT static void busy_leaf(void)
{
    _Alignas(64) char room[64];
    USE(room);
    USE(alloca(roll(4) + 1));
    USE(clock_us(CLOCK_MONOTONIC));
}

static void ticks_anywhere(void)
{
    while (compare_sample_count() < 3000)
        busy_leaf();
    REQUIRE(compare_truncated_sample_count() < 30);
}

/* For a build with frame pointers, when libunwind is missing. */
DISTINCT static void frame_pointers_only(void)
{
    /* Only on AArch64 does glibc keep the chain up to the first frame. */
    REQUIRE(walk_here(TRAIL(NULL))->truncated == (ARCH_LINK < 0));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = { { "quick_frames", quick_frames },
                                              { "frames_with_tables", frames_with_tables },
                                              { "frames_without_tables", frames_without_tables },
                                              { "frames_in_threads", frames_in_threads },
                                              { "frames_on_signal_stack", frames_on_signal_stack },
                                              { "frames_in_coroutine", frames_in_coroutine },
                                              { "stale_return_addresses", stale_return_addresses },
                                              { "deep_recursion", deep_recursion },
                                              { "full_steps", full_steps },
                                              { "ticks_anywhere", ticks_anywhere },
                                              { "frame_pointers_only", frame_pointers_only },
                                              { 0 } };
    return run_case(cases, argc, argv);
}
