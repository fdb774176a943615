/* speed.c: prints the unwinder's own times for the benchmark, as lines of a name and nanoseconds. */
#include "preload/unwind/unwind.h"
#include "tests/subject.h"

#include <signal.h>
#include <sys/mman.h>

enum { WALKS = 200000, DEPTH = 32, COROUTINE_BYTES = 256 * 1024 };

static struct unwind_walker *walker;
static uint32_t last_depth;

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static uint64_t name_module(const struct unwind_module *module)
{
    return module->start;
}

DISTINCT static void hook(void)
{
    struct unwind_caller caller = UNWIND_CALLER();
    last_depth = unwind_from_caller(walker, caller.pc, caller.sp, caller.fp)->depth;
}

DISTINCT static void nest(int frames, void (*innermost)(void))
{
    char room[200];
    USE(room);
    if (frames > 1)
        nest(frames - 1, innermost);
    else
        innermost();
    USE(room);
}

/* Every other walk has four frames more. */
static void time_hooks(void)
{
    double start = now_ns();
    for (int walk = 0; walk < WALKS; walk++)
        nest(1 + walk % 2 * 4, hook);
    printf("%f\n", (now_ns() - start) / WALKS);
}

static void time_samples(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    double start = now_ns();
    for (int walk = 0; walk < WALKS; walk++)
        last_depth = unwind_from_signal(walker, context)->depth;
    printf("%f\n", (now_ns() - start) / WALKS);
    REQUIRE(last_depth >= DEPTH);
}

static void interrupt(void)
{
    raise(SIGPROF);
}

static void coroutine(void)
{
    nest(DEPTH, time_hooks);
}

static void *map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

int main(void)
{
    double start = now_ns();
    REQUIRE(unwind_start(name_module, ""));
    printf("start %f\n", now_ns() - start);
    walker = map(unwind_walker_bytes());
    unwind_walker_reset(walker);

    struct sigaction action = { .sa_sigaction = time_samples, .sa_flags = SA_SIGINFO };
    sigfillset(&action.sa_mask);
    sigaction(SIGPROF, &action, NULL);
    printf("signal ");
    nest(DEPTH, interrupt);
    printf("hook ");
    nest(DEPTH, time_hooks);
    printf("recursion ");
    nest(10 * UNWIND_MAX_DEPTH, time_hooks);

    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){ .ss_sp = map(COROUTINE_BYTES), .ss_size = COROUTINE_BYTES };
    inside.uc_link = &outside;
    makecontext(&inside, coroutine, 0);
    printf("coroutine ");
    return swapcontext(&outside, &inside);
}
