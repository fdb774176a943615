#include "preload/threads/thread.h"

#include "preload/ring/emit.h"
#include "preload/threads/slots.h"
#include "preload/unwind/sites.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

_Thread_local struct local local __attribute__((tls_model("initial-exec")));
struct session session;
struct process process;

/* One mapping: a guard page, the signal stack, the thread, and its two walkers. The stack has room for those
 * of the program's handlers that ask for an alternate stack and were given none. */
enum { SIGNAL_STACK_BYTES = 128 << 10, THREAD_BYTES = (sizeof(struct thread) + 63) & -64 };

/* By number. What a fork's child inherits here is overwritten as it numbers its own. */
enum { SHEET = 512 };
static struct thread *first_sheet[SHEET];
static void *_Atomic sheets[ARENA_MAX_SLOTS / SHEET] = { first_sheet };

static size_t walker_bytes(void)
{
    return (unwind_walker_bytes() + 63) & -64;
}

static size_t mapping_bytes(void)
{
    return LARGEST_PAGE + SIGNAL_STACK_BYTES + THREAD_BYTES + 2 * walker_bytes();
}

size_t thread_private_bytes(void)
{
    return mapping_bytes() - LARGEST_PAGE;
}

struct thread *thread_create(void)
{
    char *memory = (char *)syscall(SYS_mmap, NULL, mapping_bytes(), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0L);
    if (memory == MAP_FAILED)
        return NULL;
    syscall(SYS_mprotect, memory, LARGEST_PAGE, PROT_NONE);
    struct thread *thread = (struct thread *)(memory + LARGEST_PAGE + SIGNAL_STACK_BYTES);
    thread->hooks.walker = (struct unwind_walker *)((char *)thread + THREAD_BYTES);
    thread->samples.walker = (struct unwind_walker *)((char *)thread->hooks.walker + walker_bytes());
    return thread;
}

stack_t thread_signal_stack(const struct thread *thread)
{
    return (stack_t){ .ss_sp = (char *)thread - SIGNAL_STACK_BYTES, .ss_size = SIGNAL_STACK_BYTES };
}

void thread_use_slot(struct thread *thread, struct shared_slot *slot)
{
    const struct shared_settings *settings = &session.settings;
    thread->slot = slot;
    thread->stalled_at = 0;
    thread->heap_turn = UINT64_MAX;
    thread->timer = 0;
    thread->parking = PARKING_NONE;
    thread->hooks.writer = (struct ring_writer){ .ring = &slot->hooks,
                                                 .data = slot_hook_words(slot),
                                                 .capacity = settings->hook_words,
                                                 .budget = &session.arena->ring_budget };
    thread->samples.writer = (struct ring_writer){ .ring = &slot->samples,
                                                   .data = slot_sample_words(slot, settings),
                                                   .capacity = SLOT_SAMPLE_WORDS };
    slot->leader = process.leader;
    slot_publish(slot);
    thread->number = atomic_fetch_add(&process.thread_count, 1) % ARENA_MAX_SLOTS;
    struct thread **sheet = pages_once(&sheets[thread->number / SHEET], sizeof first_sheet);
    if (sheet)
        sheet[thread->number % SHEET] = thread;
    thread->is_released = !sheet; /* So never to be used again. */
    thread->next_in_process = atomic_load(&process.threads);
    while (!atomic_compare_exchange_weak(&process.threads, &thread->next_in_process, thread))
        continue;
}

void thread_release(struct thread *thread)
{
    if (thread->is_released)
        return;
    thread->is_released = true;
    atomic_fetch_or(&process.released[thread->number / 64], UINT64_C(1) << thread->number % 64);
}

/* A thread frees memory and takes signals after its last destructor, so only the kernel can say that it is
 * done. */
static bool has_gone(const struct thread *thread)
{
    return !thread->tid || (syscall(SYS_tgkill, process.pid, thread->tid, 0) != 0 && errno == ESRCH);
}

/* Takes no lock, so threads that start at the same moment never have to make new state for want of a turn. */
static struct thread *take_released(void)
{
    uint32_t count = MIN(process.thread_count, ARENA_MAX_SLOTS);
    for (uint32_t first = 0; first < count; first += 64) {
        _Atomic uint64_t *word = &process.released[first / 64];
        for (uint64_t bits = *word; bits; bits &= bits - 1) {
            uint64_t bit = bits & -bits;
            if (!(atomic_fetch_and(word, ~bit) & bit))
                continue;
            struct thread **sheet = sheets[first / SHEET],
                          *thread = sheet[first % SHEET + __builtin_ctzll(bit)];
            if (has_gone(thread)) {
                thread->is_released = false;
                return thread;
            }
            atomic_fetch_or(word, bit);
        }
    }
    return NULL;
}

static struct thread *create_with_slot(void)
{
    struct thread *thread = thread_create();
    struct shared_slot *slot = thread ? slot_claim(-1) : NULL;
    if (slot)
        thread_use_slot(thread, slot);
    else if (thread)
        syscall(SYS_munmap, (char *)thread - SIGNAL_STACK_BYTES - LARGEST_PAGE, mapping_bytes());
    return slot ? thread : NULL;
}

struct thread *thread_acquire(void)
{
    int saved_errno = errno;
    struct thread *thread = take_released() ?: create_with_slot();
    if (thread)
        thread->tid = 0;
    else
        atomic_fetch_add(&session.arena->refusals, 1);
    errno = saved_errno;
    return thread;
}

void thread_abandon_event(struct thread *thread)
{
    ring_rewind(&thread->hooks.writer);
    thread->heap_turn = UINT64_MAX;
    thread->hooks.known = 0;
    unwind_walker_reset(thread->hooks.walker);
    if (process.sites_maker == thread)
        process.sites_maker = NULL;
    if (thread->sites)
        sites_forget(thread->sites);
}

static void announce(struct thread *thread, enum event_kind kind, int64_t cpu_ns)
{
    uint64_t words[6] = { atomic_load(&thread->slot->samples.head), clock_ns(CLOCK_MONOTONIC),
                          cpu_ns, [5] = pthread_self() };
    syscall(SYS_prctl, PR_GET_NAME, &words[3]);
    emit_event(thread, kind, thread->tid, words, sizeof words);
}

void thread_attach(struct thread *thread, bool is_new)
{
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    thread->tid = gettid();
    thread->ticks = 0;
    thread->samples.known = 0;
    thread_abandon_event(thread); /* The last owner may have ended in the middle of one. */
    atomic_store(&thread->slot->perf, perf_word(thread->tid, PERF_BARRED));
    announce(thread, EVENT_THREAD_START, is_new ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID));
    local.thread = thread;
    inside_leave(before);
    errno = saved_errno;
}

void thread_announce_end(void)
{
    if (!local.thread || local.inside == INSIDE_US)
        return;
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    announce(local.thread, EVENT_THREAD_END, clock_ns(CLOCK_THREAD_CPUTIME_ID));
    inside_leave(before);
    errno = saved_errno;
}

static void visit_if_other(int tid, int folder, void *visit)
{
    (void)folder;
    if (tid != gettid())
        ((void (*)(pid_t))visit)(tid);
}

void thread_visit_others(void (*visit)(pid_t tid))
{
    folder_visit_numbers("/proc/self/task", visit_if_other, (void *)visit);
}
