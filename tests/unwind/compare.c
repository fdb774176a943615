/* compare.c: a preloaded library that walks the stack at allocations and at timer signals, both with the
 * unwinder and with libunwind's own local API, and prints at exit how often they differed. A difference fails
 * the program.
 *
 *   COMPARE_EVERY=N       compares each Nth allocation; all are walked
 *   COMPARE_TICK_US=N     sends the main thread a signal so often
 *   COMPARE_REFERENCE=0   leaves out libunwind's own walk, where it would crash or hang
 *   COMPARE_SIGNALS=0     the same at signals only
 *   COMPARE_EARLY=1       meets each library as it is loaded, and not in the first walk through it
 *   COMPARE_LOADER=0      skips the loader's allocations, as sampling may */
#define UNW_LOCAL_ONLY
#include "tests/unwind/compare.h"

#include "common/unwind/arch.h"
#include "common/unwind/rules.h"
#include "preload/unwind/loader.h"
#include "preload/unwind/lock.h"
#include "preload/unwind/sites.h"

#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define QUOTE(text) #text
#define FIND(library, name) dlsym(library, QUOTE(name))

enum source { HOOK, SIGNAL, SOURCES };
enum { NAME_SHIFT = 48, REFERENCE_LIMIT = UNWIND_MAX_DEPTH + 1 };

struct lane {
    struct unwind_walker *walker;
    struct unwind_stack copy; /* Rebuilt from only the frames after `kept`, as the collector does. */
    uint64_t frames[UNWIND_MAX_DEPTH];
    uintptr_t expected[REFERENCE_LIMIT];
    unw_context_t context;
    unw_cursor_t cursor;
    struct sites *sites;
    uint64_t site_hashes[SITE_LIMIT + 1];
};

static struct {
    atomic_long walks, truncated, compared, different, frames, kept, at_sites, crowded_out;
} totals[SOURCES];

static _Thread_local struct {
    struct lane *lanes[SOURCES];
    bool busy, jumped, crowded_out;
    long calls;
} self __attribute__((tls_model("initial-exec")));

static __typeof__(unw_init_local2) *reference_init;
static __typeof__(unw_step) *reference_step;
static __typeof__(unw_get_reg) *reference_get;
static __typeof__(unw_flush_cache) *reference_flush;
static unw_addr_space_t *reference_space;
static long every = 1;
static bool started, with_reference, at_signals, from_loader, meets_early;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static uint64_t number_for(const char *path)
{
    uint64_t hash = 0;
    while (*path)
        hash = hash * 31 + (uint8_t)*path++;
    return (hash % 0xfff0 + 1) << NAME_SHIFT;
}

static uint64_t name_module(const struct unwind_module *module)
{
    return number_for(module->path);
}

EXPORT uint64_t compare_frame_at(uintptr_t address)
{
    struct dl_find_object object;
    if (loader_find(address, &object) != LOADER_FOUND)
        return address;
    return address - object.dlfo_link_map->l_addr + number_for(object.dlfo_link_map->l_name);
}

static struct lane *lane_for(enum source source)
{
    if (!self.lanes[source]) {
        size_t lane_bytes = (sizeof(struct lane) + 63) / 64 * 64;
        char *memory = mmap(NULL, lane_bytes + unwind_walker_bytes(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct lane *lane = (struct lane *)memory;
        lane->walker = (struct unwind_walker *)(memory + lane_bytes);
        unwind_walker_reset(lane->walker);
        self.lanes[source] = lane;
    }
    return self.lanes[source];
}

/* Lists libunwind's PCs, innermost first, from the frame that has `sp`. */
static unsigned walk_reference(struct lane *lane, unw_context_t *context, uintptr_t sp, int flags)
{
    unsigned depth = 0;
    reference_init(&lane->cursor, context, flags);
    do {
        unw_word_t frame_pc, frame_sp;
        reference_get(&lane->cursor, UNW_REG_IP, &frame_pc);
        reference_get(&lane->cursor, UNW_REG_SP, &frame_sp);
        if (depth || frame_sp == sp)
            lane->expected[depth++] = frame_pc;
    } while (depth < REFERENCE_LIMIT && reference_step(&lane->cursor) > 0);
    return depth;
}

static bool agrees(const struct lane *lane, unsigned depth, bool interrupted)
{
    const struct unwind_stack *stack = &lane->copy;
    bool is_elided =
        stack->depth > UNWIND_OUTER_FRAMES && stack->frames[UNWIND_OUTER_FRAMES] == UNWIND_ELIDED;
    if (depth > UNWIND_MAX_DEPTH && compare_is_excused(stack))
        return true;
    if (depth > UNWIND_MAX_DEPTH ? !is_elided || stack->depth <= UNWIND_MAX_DEPTH / 2 : stack->depth > depth)
        return false;
    for (unsigned i = 0; i < stack->depth - (depth > UNWIND_MAX_DEPTH ? UNWIND_OUTER_FRAMES + 1 : 0); i++) {
        uintptr_t pc = lane->expected[i];
        bool trampoline = !interrupted && arch_is_sigreturn((const uint8_t *)pc);
        if (stack->frames[stack->depth - 1 - i] != compare_frame_at(pc - !(interrupted || trampoline)))
            return false;
        interrupted = trampoline;
    }
    /* Past the loader's entry, which has no table, libunwind guesses: what it finds is in no module. */
    return depth > UNWIND_MAX_DEPTH || stack->depth == depth || compare_is_excused(stack) ||
           compare_frame_at(lane->expected[stack->depth]) == lane->expected[stack->depth];
}

static void compare(enum source source, unw_context_t *context, uintptr_t sp)
{
    struct lane *lane = self.lanes[source];
    unsigned depth = walk_reference(lane, context, sp, source == SIGNAL ? UNW_INIT_SIGNAL_FRAME : 0);
    /* In code without a table, such as a library's start-up code, libunwind guesses and loses frames. */
    if (source == SIGNAL && depth < lane->copy.depth &&
        rules_find(lane->expected[0] + 1).kind == RULE_NO_TABLE)
        return;
    totals[source].compared++;
    if (agrees(lane, depth, source == SIGNAL) || totals[source].different++ >= 3)
        return;
    for (unsigned i = 0; i < 40 && (i < depth || i < lane->copy.depth); i++) {
        char line[80];
        int size = snprintf(line, sizeof line, "%d #%u ours %lx libunwind's %lx\n", source, i,
                            i < lane->copy.depth ? lane->frames[lane->copy.depth - 1 - i] : 0,
                            i < depth ? compare_frame_at(lane->expected[i]) : 0);
        if (write(STDERR_FILENO, line, size) < 0)
            return;
    }
}

static void take(enum source source, const struct unwind_stack *stack)
{
    struct lane *lane = self.lanes[source];
    uint32_t kept = self.jumped ? 0 : stack->kept; /* A jump may have lost the previous result. */
    if (kept > lane->copy.depth || kept > stack->depth)
        abort();
    memcpy(lane->frames + kept, stack->frames + kept, (stack->depth - kept) * WORD);
    self.jumped &= source == SIGNAL;
    lane->copy = *stack;
    lane->copy.frames = lane->frames;
    totals[source].walks++;
    totals[source].truncated += stack->truncated;
    totals[source].frames += stack->depth;
    totals[source].kept += stack->kept;
}

/* A handler never waits, so its walk may be cut, but only by another thread that has the lock. The linker
 * sends the unwinder's calls here. */
bool real_unwind_lock_run(enum unwind_lock_mode patience, void (*work)(void *),
                          void *argument) __asm__("__real_unwind_lock_run");
bool watch_unwind_lock_run(enum unwind_lock_mode patience, void (*work)(void *),
                           void *argument) __asm__("__wrap_unwind_lock_run");

bool watch_unwind_lock_run(enum unwind_lock_mode patience, void (*work)(void *), void *argument)
{
    static atomic_long arrivals, departures;
    long departed = departures;
    arrivals++;
    bool ran = real_unwind_lock_run(patience, work, argument);
    self.crowded_out |= !ran && patience == UNWIND_TRY && arrivals - departed > 1;
    departures++;
    return ran;
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    int saved_errno = errno;
    bool was_busy = self.busy;
    self.busy = true;
    self.crowded_out = false;
    take(SIGNAL, unwind_from_signal(lane_for(SIGNAL)->walker, context));
    totals[SIGNAL].crowded_out += self.crowded_out;
    if (with_reference && at_signals && !was_busy)
        compare(SIGNAL, context, *arch_register(context, ARCH_SP));
    self.busy = was_busy;
    errno = saved_errno;
}

/* As the real library does. libunwind's own calls would unblock the signal that cancels a thread. */
EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return unwind_is_calling() || pthread_sigmask(how, set, old) == 0 ? 0 : -1;
}

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void start_ticks(long period_us)
{
    struct sigaction action = { .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    sigfillset(&action.sa_mask);
    sigaction(SIGPROF, &action, NULL);
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF };
    event._sigev_un._tid = gettid();
    struct timespec period = { .tv_nsec = period_us * 1000 };
    timer_t timer;
    if (period_us && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
}

static void load_reference(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    reference_init = FIND(library, unw_init_local2);
    reference_step = FIND(library, unw_step);
    reference_get = FIND(library, unw_get_reg);
    reference_flush = FIND(library, unw_flush_cache);
    reference_space = FIND(library, unw_local_addr_space);
}

static _Thread_local sigset_t mask_before_fork __attribute__((tls_model("initial-exec")));

static void before_fork(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask_before_fork);
    unwind_before_fork();
}

static void after_fork_in_parent(void)
{
    unwind_after_fork_in_parent();
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
}

static void after_fork_in_child(void)
{
    unwind_after_fork_in_child();
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
}

__attribute__((constructor)) static void start(void)
{
    if (started)
        return;
    started = self.busy = true;
    unwind_start(name_module, "");
    every = setting("COMPARE_EVERY", 1);
    from_loader = setting("COMPARE_LOADER", 1);
    meets_early = setting("COMPARE_EARLY", 0);
    with_reference = setting("COMPARE_REFERENCE", 1);
    at_signals = setting("COMPARE_SIGNALS", 1);
    if (with_reference)
        load_reference();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    start_ticks(setting("COMPARE_TICK_US", 0));
    self.busy = false;
}

static bool is_in_loader(uintptr_t pc)
{
    struct dl_find_object object;
    return loader_find(pc, &object) == LOADER_FOUND && object.dlfo_link_map->l_addr == _r_debug.r_ldbase;
}

/* A site that fits must stand for the frames that the walk has just found. */
static void compare_site(struct lane *lane, struct unwind_caller caller)
{
    static atomic_bool is_making;
    if (!lane->sites && !atomic_exchange(&is_making, true)) {
        lane->sites = sites_create();
        is_making = false;
    }
    struct sites *sites = lane->sites;
    if (!sites)
        return;
    uint64_t hash = lane->copy.truncated;
    for (uint32_t i = 0; i < lane->copy.depth; i++)
        hash = (hash ^ hash >> 29 ^ lane->frames[i]) * 0x9e3779b97f4a7c15;
    const union site *site = sites_guess(sites, caller) ?: sites_search(sites, caller);
    totals[HOOK].at_sites += site != NULL;
    if (site)
        totals[HOOK].different += lane->site_hashes[site->id] != hash;
    else if ((site = sites_add(sites, lane->walker)))
        lane->site_hashes[site->id] = hash;
}

__attribute__((noinline)) static void on_allocation(struct unwind_caller caller)
{
    if (self.busy)
        return;
    start();
    if (!from_loader && is_in_loader(caller.pc))
        return;
    self.busy = true;
    struct lane *lane = lane_for(HOOK);
    int saved_errno = errno;
    take(HOOK, unwind_from_caller(lane->walker, caller.pc, caller.sp, caller.fp));
    compare_site(lane, caller);
    if (errno != saved_errno)
        abort();
    if (with_reference && self.calls++ % every == 0) {
        getcontext((ucontext_t *)&lane->context);
        compare(HOOK, &lane->context, caller.sp);
    }
    errno = saved_errno;
    self.busy = false;
}

EXPORT void *malloc(size_t size)
{
    on_allocation(UNWIND_CALLER());
    return __libc_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    on_allocation(UNWIND_CALLER());
    return __libc_calloc(count, size);
}

EXPORT void __gmon_start__(void)
{
    if (meets_early)
        unwind_after_load((uintptr_t)__builtin_return_address(0));
}

EXPORT int dlclose(void *library)
{
    int (*real)(void *) = dlsym(RTLD_NEXT, "dlclose");
    unwind_before_unload();
    int result = real(library);
    unwind_after_unload();
    if (with_reference)
        reference_flush(*reference_space, 0, 0);
    return result;
}

EXPORT const struct unwind_stack *compare_last_stack(bool from_signal)
{
    return &lane_for(from_signal ? SIGNAL : HOOK)->copy;
}

EXPORT bool compare_is_excused(const struct unwind_stack *stack)
{
    return stack->truncated && self.crowded_out && stack == compare_last_stack(true);
}

EXPORT long compare_sample_count(void)
{
    return totals[SIGNAL].walks;
}

EXPORT long compare_truncated_sample_count(void)
{
    return totals[SIGNAL].truncated;
}

EXPORT bool compare_needs_full_step(uintptr_t pc)
{
    return rules_find(pc).kind == RULE_FULL_STEP;
}

EXPORT void compare_after_jump(void)
{
    self.busy = false;
    self.jumped = true;
    if (lane_for(HOOK)->sites)
        sites_forget(lane_for(HOOK)->sites);
}

EXPORT void compare_after_raw_fork(void)
{
    unwind_after_fork_in_child();
}

__attribute__((destructor)) static void print_totals(void)
{
    self.busy = true;
    for (enum source source = 0; source < SOURCES; source++)
        dprintf(STDERR_FILENO,
                "%s: walks=%ld truncated=%ld compared=%ld different=%ld frames=%ld kept=%ld at_sites=%ld\n",
                source == HOOK ? "hook" : "signal", totals[source].walks, totals[source].truncated,
                totals[source].compared, totals[source].different, totals[source].frames, totals[source].kept,
                totals[source].at_sites);
    dprintf(STDERR_FILENO, "%ld samples found the lock taken\n", totals[SIGNAL].crowded_out);
    if (totals[HOOK].different || totals[SIGNAL].different)
        _exit(EXIT_FAILURE);
}
