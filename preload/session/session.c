#include "preload/session/session.h"

#include "common/protocol/rank.h"
#include "preload/clocks/sampler.h"
#include "preload/clocks/signals.h"
#include "preload/next.h"
#include "preload/ring/emit.h"
#include "preload/session/tracer.h"
#include "preload/threads/slots.h"
#include "preload/threads/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { MAX_ARGUMENT_BYTES = 16384 };

static char program_name[sizeof process.shared->name];
static const char *first_argument; /* Where the kernel shows it, even if the program points elsewhere. */
static struct shared_title first_title;
static uint32_t rank;
static pthread_key_t thread_key;

static void read_title(struct shared_title *title)
{
    if (gettid() == process.pid)
        syscall(SYS_prctl, PR_GET_NAME, title->thread);
    strncpy(title->argument, first_argument, sizeof title->argument - 1);
}

static uint64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * 1000;
}

static struct shared_usage usage_now(void)
{
    struct rusage self = { 0 }, children = { 0 };
    uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    getrusage(RUSAGE_SELF, &self);
    getrusage(RUSAGE_CHILDREN, &children);
    return (struct shared_usage){ .cpu_ns = cpu_ns,
                                  .system_ns = timeval_ns(self.ru_stime),
                                  .children_ns =
                                      timeval_ns(children.ru_utime) + timeval_ns(children.ru_stime),
                                  .peak_resident_bytes = self.ru_maxrss * UINT64_C(1024),
                                  .faults = self.ru_minflt + self.ru_majflt };
}

static void send_arguments(struct thread *thread)
{
    uint64_t *event = emit_reserve(thread, &thread->hooks, 1 + MAX_ARGUMENT_BYTES / 8);
    size_t size = event ? text_read("/proc/self/cmdline", (char *)(event + 1), MAX_ARGUMENT_BYTES) : 0;
    if (size)
        emit_commit(&thread->hooks, event, event_head(EVENT_ARGUMENTS, 1 + (size + 7) / 8, size));
}

static void on_thread_end(void *unused)
{
    (void)unused;
    process_modes();
    if (process.shared && local.thread && !session.is_confined) {
        if (local.inside) /* It was cancelled in a hook, or a signal handler has ended it there. */
            thread_abandon_event(local.thread);
        inside_leave(INSIDE_PROGRAM);
        thread_announce_end();
        thread_release(local.thread);
    }
}

void session_start_thread(struct thread *thread, bool is_new)
{
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    thread_attach(thread, is_new);
    pthread_setspecific(thread_key, thread);
    if (process_known_modes() & MODES_WAITS) /* It may block at once. */
        arena_wake_collector(session.arena);
    if ((session.settings.modes | process_known_modes()) & MODES_SAMPLED) {
        signals_adopt_thread(thread);
        sampler_start(thread, is_new);
    }
    inside_leave(before);
    errno = saved_errno;
}

struct thread *session_adopt_thread(void)
{
    if (local.refused || !process.shared)
        return NULL;
    uint8_t before = inside_enter(INSIDE_US);
    struct thread *thread = thread_acquire();
    if (thread) {
        session_start_thread(thread, false);
        thread_release(thread); /* It may be past its destructors already. */
    }
    local.refused = !thread;
    inside_leave(before);
    return thread;
}

static uint64_t find_pid_namespace(void)
{
    static uint64_t found; /* A fork with no /proc has its parent's, unless it cannot see that parent. */
    struct stat namespace;
    if (syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace, 0) == 0)
        found = namespace.st_ino;
    else if (found && getppid() == 0)
        found = NAMESPACE_UNKNOWN;
    return found;
}

static const void *modes_slot; /* The one that `process.modes` points into. A fork does not wipe this. */

static void cover(const void *start, size_t bytes)
{
    syscall(SYS_mmap, start, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
}

/* A child has none of its parent's slots. But if a signal handler has forked, it may return into a hook that
 * is about to read the modes there, or is writing to a ring. */
static void cover_parents_slots(const struct thread *writer)
{
    if (writer)
        cover(writer->slot, slot_bytes(&session.settings));
    if (modes_slot && !(writer && (const void *)writer->slot == modes_slot))
        cover(modes_slot, sizeof(struct shared_slot));
    modes_slot = NULL;
}

static void enter(int fd, struct thread *thread, bool is_new)
{
    struct shared_slot *slot = thread || (thread = thread_create()) ? slot_claim(fd) : NULL;
    if (!slot) {
        atomic_fetch_add(&session.arena->refusals, 1);
        return;
    }
    struct shared_process *shared = &slot->process;
    shared->pid = process.pid;
    shared->parent_pid = getppid();
    shared->pid_namespace = session.settings.pid_namespace ? find_pid_namespace() : 0;
    shared->start_ns = clock_ns(CLOCK_MONOTONIC);
    shared->at_start = usage_now();
    shared->hides_malloc = next.is_malloc_hidden;
    shared->runtime = (uintptr_t)session.runtime;
    shared->registered = unwind_registered ? (uintptr_t)&unwind_registered : 0;
    memcpy(shared->name, program_name, sizeof program_name);
    shared->rank = rank;
    shared->is_fork = is_new;
    shared->first_title = first_title;
    atomic_store(&shared->modes, atomic_load(&session.arena->modes));

    process.shared = shared;
    tracer_join(is_new);
    process.leader = slot->index;
    thread_use_slot(thread, slot);
    modes_slot = slot;
    process.possible_modes = session.settings.modes | MODE_UNSURE;
    process.modes = session.hides_forks ? &process.possible_modes : &shared->modes;
    session_start_thread(thread, false); /* What it has used so far counts as loading. */
    if (session.settings.arguments)
        send_arguments(thread);
    arena_wake_collector(session.arena);
}

void session_join(int fd, const char *name)
{
    strncpy(program_name, name, sizeof program_name - 1);
    /* When the loader is run as a command, the kernel shows its arguments and not the program's. */
    first_argument = getauxval(AT_BASE) ? program_invocation_name : "";
    read_title(&first_title);
    rank = rank_find(environ);
    if (pthread_key_create(&thread_key, on_thread_end) == 0)
        enter(fd, NULL, false);
}

void session_rejoin(void)
{
    struct thread *thread = local.thread;
    bool interrupted_hook = local.inside != INSIDE_PROGRAM;
    local.thread = NULL;
    local.refused = false;
    local.bytes_to_pass = local.random = 0; /* Or all children would pick the same allocations. */
    memset(&process, 0,
           offsetof(struct process, released) + (process.thread_count + 63) / 64 * sizeof(uint64_t));
    process.pid = getpid();
    process_stop_recording();
    signals_after_fork();
    unwind_after_fork_in_child();
    if (!session.arena)
        return;

    cover_parents_slots(interrupted_hook ? thread : NULL);
    if (interrupted_hook)
        return;
    if (session.settings.children && arena_collector_lives(session.arena)) {
        uint8_t before = inside_enter(INSIDE_US);
        enter(-1, thread, true);
        inside_leave(before);
    } else {
        syscall(SYS_munmap, session.arena,
                ARENA_HEADER_BYTES); /* The collector waits for its last mapping. */
        session.arena = NULL;
    }
}

/* The next program may be one that has to be sampled from outside. */
static void expect_stranger(void)
{
    if (!(session.settings.modes & MODES_OUTSIDE))
        return;
    int saved_errno = errno;
    tracer_name_collector();
    arena_wake_collector(session.arena);
    errno = saved_errno;
}

/* Their stacks are walked from outside, which needs the program's maps. */
static void await_faults(struct shared_process *shared)
{
    atomic_store(&shared->awaits_faults, true);
    arena_wake_collector(session.arena);
    for (int naps = 40;
         naps-- && atomic_load(&shared->awaits_faults) && arena_collector_lives(session.arena);)
        futex_wait(&shared->awaits_faults, true, 50 * MILLISECOND);
}

void session_announce_end(enum ending ending, int status)
{
    struct shared_process *shared = process.shared;
    if (!shared || session.is_confined)
        return;
    int saved_errno = errno;
    read_title(&shared->last_title);
    shared->end_ns = clock_ns(CLOCK_MONOTONIC);
    if (ending != ENDING_RUNNING && process.before_end)
        process.before_end();
    if (ending != ENDING_RUNNING && process_known_modes() & MODE_FAULTS)
        await_faults(shared);
    if (ending == ENDING_EXIT || ending == ENDING_QUICK)
        thread_announce_end();
    shared->parent_pid = getppid(); /* An orphan's time goes to the process that has adopted it. */
    shared->status = status & 0xff;
    shared->at_end = usage_now();
    atomic_store(&shared->ending, ending);
    if (ending == ENDING_EXEC)
        expect_stranger();
    errno = saved_errno;
}

void session_announce_child(pid_t pid, char *const *environment)
{
    if (!process.shared || !local.thread || local.inside || !session.settings.children || session.is_confined)
        return;
    uint64_t will_join = false;
    for (; environment && *environment; environment++)
        will_join |= strncmp(*environment, SESSION_VARIABLE "=", sizeof SESSION_VARIABLE) == 0;
    /* A vfork child may be killed at any point, so it leaves no mark in its parent's TLS. */
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    emit_event(local.thread, EVENT_CHILD, pid, &will_join, sizeof will_join);
    signals_mask(SIG_SETMASK, mask);
    expect_stranger();
}

void session_withdraw(void)
{
    session.is_confined = true;
    process_stop_recording();
    for (struct thread *thread = process.threads; thread; thread = thread->next_in_process)
        sampler_stop(thread);
}
