#include "preload/session/exit_scan.h"

#include "common/protocol/filter.h"
#include "preload/clocks/signals.h"
#include "preload/session/parking.h"
#include "preload/session/session.h"
#include "preload/session/tracer.h"
#include "preload/threads/thread.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#define PATIENCE_NS (10 * SECOND) /* With a collector that gets nowhere. */

extern void *__libc_stack_end;

struct bytes exit_scan_environment;
static uint64_t storage_bytes, first_handle;
static struct thread_roots own_roots;
static const struct local *caller; /* The thread whose call those describe. */

static int add_storage(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        storage_bytes += part->p_type == PT_TLS ? part->p_memsz + part->p_align : 0;
    return 0;
}

void exit_scan_prepare(void)
{
    first_handle = pthread_self();
    if (session.settings.modes & MODE_LEAKS)
        dl_iterate_phdr(add_storage, NULL);
}

/* A handler that exits from inside a hook leaves a block half recorded. */
bool exit_scan_is_due(void)
{
    return session.settings.modes & MODE_LEAKS && !session.settings.sample_bytes && process.shared &&
           !session.is_confined && !process.has_left && !process_is_vfork_child() && !local.inside &&
           !process.shared->scan.state;
}

void exit_scan_note_caller(const uint64_t *registers)
{
    if (!exit_scan_is_due())
        return;
    memcpy(own_roots.words, registers, EXIT_REGISTERS * sizeof *registers);
    own_roots.sp = (uintptr_t)registers + EXIT_FRAME_BYTES;
    caller = &local;
}

/* Only libc's frames are left once main() or the last thread's function has returned. */
static bool has_returned(struct unwind_caller from)
{
    enum { MOST_FRAMES = 6 }; /* _start, two that call main, two of exit(), and our handler. */
    if (!local.thread)
        return false;
    const struct unwind_stack *stack =
        unwind_from_caller(local.thread->hooks.walker, from.pc, from.sp, from.fp);
    bool is_shallow = !stack->truncated && stack->depth <= MOST_FRAMES;
    thread_abandon_event(local.thread);
    return is_shallow;
}

static bool has_other_threads(void)
{
    for (const struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        if (thread != local.thread && !thread->is_released)
            return true;
    return false;
}

static void await_scan(struct shared_scan *scan)
{
    struct arena *arena = session.arena;
    scan->state = SCAN_ASKED;
    arena_wake_collector(arena);
    uint32_t rounds = arena->rounds;
    for (int64_t waited_ns = 0; scan->state == SCAN_ASKED && arena_collector_lives(arena) &&
                                waited_ns < PATIENCE_NS && arena->modes | *process.modes &&
                                !arena->is_stalled;) {
        futex_wait(&scan->state, SCAN_ASKED, 50 * MILLISECOND);
        waited_ns = rounds == arena->rounds ? waited_ns + 50 * MILLISECOND : 0;
        rounds = arena->rounds;
    }
}

void exit_scan(bool is_final)
{
    __builtin_unwind_init(); /* For an exit that libc itself has called. */
    if (!exit_scan_is_due() || (!is_final && has_other_threads()))
        return;
    int saved_errno = errno;
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    parking_claim_exit();
    if (is_final)
        parking_stop_others(true);
    if (caller != &local)
        own_roots = (struct thread_roots){ .sp = has_returned(UNWIND_CALLER()) ? 0 : (uintptr_t)&mask - 128 };
    stack_t alternate = { 0 };
    if (!(filter_lost_uses & USE_SAMPLING))
        syscall(SYS_sigaltstack, NULL, &alternate);
    own_roots.is_off_stack = alternate.ss_flags & SS_ONSTACK;
    parking_leave_roots(&own_roots);
    tracer_name_collector();
    struct shared_scan *scan = &process.shared->scan;
    scan->arguments = (uintptr_t)__libc_stack_end;
    scan->environment = (uintptr_t)exit_scan_environment.data;
    scan->environment_bytes = exit_scan_environment.size;
    scan->first_handle = first_handle;
    scan->tid = gettid();
    scan->storage_bytes = storage_bytes;
    await_scan(scan);
    if (!is_final)
        signals_mask(SIG_SETMASK, mask);
    errno = saved_errno;
}
