#include "preload/session/parking.h"

#include "preload/clocks/signals.h"
#include "preload/threads/thread.h"
#include "preload/unwind/loader.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

#define LONGEST_WAIT_NS (500 * MILLISECOND)

static struct kernel_action libcs_action; /* Which a fork that was under way needs again. */
static _Atomic bool may_defer;
static _Atomic uint32_t answers, never; /* Futexes. */

void parking_leave_roots(struct thread_roots *roots)
{
    struct thread *thread = local.thread;
    roots->handle = pthread_self();
    roots->ours[0].start = (uintptr_t)&local;
    roots->ours[0].size = sizeof local;
    if (thread) {
        roots->ours[1].start = (uintptr_t)thread_signal_stack(thread).ss_sp;
        roots->ours[1].size = thread_private_bytes();
        roots->words[ROOT_WORDS - 1] = (uintptr_t)thread->argument; /* libc has ours instead. */
    }
    _Atomic uint64_t *first = &process.shared->scan.roots;
    roots->next = *first;
    while (!atomic_compare_exchange_weak(first, &roots->next, (uintptr_t)roots))
        continue;
}

static void answer(enum parking_state state)
{
    if (local.thread)
        local.thread->parking = state;
    answers++;
    futex_wake(&answers);
}

static _Noreturn void park(struct thread_roots *roots)
{
    if (process.shared && session.settings.modes & MODE_LEAKS && !process.has_raw_threads) {
        parking_leave_roots(roots);
        answer(PARKING_DONE);
    }
    for (;;)
        futex_wait(&never, 0, 3600 * SECOND);
}

static __attribute__((noinline)) _Noreturn void park_here(const void *held)
{
    __builtin_unwind_init(); /* Puts the callers' registers on the stack. */
    struct thread_roots roots = { .sp = (uintptr_t)&roots, .words = { (uintptr_t)held } };
    park(&roots);
}

static bool is_in_module_of(uintptr_t pc, const void *address)
{
    struct dl_find_object module;
    return loader_find((uintptr_t)address, &module) == LOADER_FOUND &&
           (uintptr_t)module.dlfo_map_start <= pc && pc < (uintptr_t)module.dlfo_map_end;
}

/* Where libc makes a system call, only what a call keeps is in use. The rest would hide leaks. */
#ifdef __x86_64__
#define CONTEXT_PC(machine) (uintptr_t)(machine)->gregs[REG_RIP]

static void take_registers(struct thread_roots *roots, const mcontext_t *machine, bool is_in_libc)
{
    enum { RED_ZONE = 128, KEPT = 0xf << REG_R12 | 1 << REG_RBP | 1 << REG_RBX };
    const char *code = (const char *)CONTEXT_PC(machine);
    bool is_in_call =
        is_in_libc && (memcmp(code - 2, "\x0f\x05", 2) == 0 || memcmp(code, "\x0f\x05", 2) == 0);
    roots->sp = machine->gregs[REG_RSP] - (is_in_call ? 0 : RED_ZONE);
    for (int i = 0; i <= REG_RSP; i++)
        roots->words[i] = !is_in_call || KEPT >> i & 1 ? machine->gregs[i] : 0;
    if (!is_in_call && machine->fpregs)
        memcpy(&roots->words[REG_RSP + 1], machine->fpregs->_xmm, sizeof machine->fpregs->_xmm);
}

void return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text; .globl return_from_signal; .hidden return_from_signal\n"
        "return_from_signal: mov $15, %rax; syscall; .popsection");
#else
#define CONTEXT_PC(machine) (uintptr_t)(machine)->pc

static void take_registers(struct thread_roots *roots, const mcontext_t *machine, bool is_in_libc)
{
    enum { FIRST_KEPT = 19, COUNT = 31, VECTORS_AT = 16, VECTOR_BYTES = 512 };
    const uint32_t *code = (const uint32_t *)CONTEXT_PC(machine), call = 0xd4000001;
    bool is_in_call = is_in_libc && (code[-1] == call || code[0] == call);
    roots->sp = machine->sp;
    for (int i = is_in_call ? FIRST_KEPT : 0; i < COUNT; i++)
        roots->words[i] = machine->regs[i];
    if (!is_in_call)
        memcpy(&roots->words[COUNT], machine->__reserved + VECTORS_AT, VECTOR_BYTES);
}
#endif

/* In the middle of a realloc(), a block is nowhere, and what it points to would seem lost. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    if (!process.is_parking) {
        if (libcs_action.flags & SA_SIGINFO)
            ((void (*)(int, siginfo_t *, void *))(void (*)(void))libcs_action.handler)(number, info, context);
        return;
    }
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    uintptr_t pc = CONTEXT_PC(machine);
    if (may_defer && local.thread && (local.inside || is_in_module_of(pc, &answers))) {
        int saved_errno = errno;
        answer(PARKING_DEFERRED);
        errno = saved_errno;
        return;
    }
    struct thread_roots roots = { 0 };
    if (session.settings.modes & MODE_LEAKS)
        take_registers(&roots, machine, is_in_module_of(pc, gnu_get_libc_version()));
    const stack_t *alternate = &((const ucontext_t *)context)->uc_stack;
    roots.is_off_stack = roots.sp - (uintptr_t)alternate->ss_sp < alternate->ss_size;
    park(&roots);
}

static bool ask(pid_t tid)
{
    return syscall(SYS_tgkill, process.pid, tid, SETXID_SIGNAL) == 0;
}

static void ask_stranger(pid_t tid)
{
    ask(tid);
}

/* Returns whether one has yet to stop. A thread that has ended may linger, as the first does. */
static bool ask_known(void)
{
    bool is_awaited = false;
    for (struct thread *thread = process.threads; thread; thread = thread->next_in_process) {
        uint8_t state = thread->parking;
        if (thread == local.thread || state == PARKING_DONE)
            continue;
        if (state != PARKING_ASKED && thread->tid &&
            atomic_compare_exchange_strong(&thread->parking, &state, PARKING_ASKED) && !ask(thread->tid))
            thread->parking = PARKING_DONE;
        is_awaited |= !thread->is_released && thread->parking != PARKING_DONE;
    }
    return is_awaited;
}

static void await_known(int64_t limit_ns)
{
    limit_ns += clock_ns(CLOCK_MONOTONIC);
    for (uint32_t seen = answers; ask_known() && clock_ns(CLOCK_MONOTONIC) < limit_ns; seen = answers) {
        futex_wait(&answers, seen, MILLISECOND);
        futex_wait(&never, 0, MILLISECOND / 50); /* For one that has deferred to move on. */
    }
}

void parking_stop_others(bool awaits)
{
    enum { RESTORER = BY_PROCESSOR(0x04000000, 0) };
    struct kernel_action action = { (void (*)(int))(void (*)(void))on_signal,
                                    signals_stack_flag() | SA_SIGINFO | SA_RESTART | RESTORER,
                                    BY_PROCESSOR(return_from_signal, NULL), UINT64_MAX };
    struct kernel_action old;
    if (atomic_exchange(&process.is_parking, true) ||
        syscall(SYS_rt_sigaction, SETXID_SIGNAL, NULL, &old, sizeof old.mask) != 0)
        return;
    libcs_action = old.handler == action.handler ? libcs_action : old;
    syscall(SYS_rt_sigaction, SETXID_SIGNAL, &action, NULL, sizeof action.mask);
    may_defer = awaits && !process.has_raw_threads;
    await_known(may_defer ? LONGEST_WAIT_NS : 0);
    may_defer =
        false; /* Whoever is left may wait for a lock of the allocator's, which a stopped thread holds. */
    await_known(awaits ? LONGEST_WAIT_NS / 10 : 0);
    thread_visit_others(ask_stranger);
}

void parking_claim_exit(void)
{
    const struct local *found = NULL;
    if (!atomic_compare_exchange_strong(&process.exiting, &found, &local) && found != &local)
        park_here(NULL);
}

void parking_in_new_thread(void)
{
    if (process.is_parking)
        park_here(NULL);
}

void parking_before_resize(const void *block)
{
    if (!process.is_parking || local.inside || process.exiting == &local)
        return;
    signals_mask(SIG_SETMASK, UINT64_MAX);
    park_here(block);
}
