#include "preload/heap/heap.h"

#include "preload/runtimes/stacks.h"

_Static_assert((int)SITE_LIMIT < (int)SITE_COUNT, "an event has no room for the id");

enum { SITES_WARM_UP = 256 }; /* Allocations before a thread spends memory on sites. */

void heap_count_loss(size_t bytes, size_t calls)
{
    if (!process.shared)
        return;
    struct shared_losses *lost = &process.shared->lost;
    atomic_fetch_add(&lost->events, 1);
    atomic_fetch_add(&lost->bytes, bytes);
    atomic_fetch_add(&lost->calls, calls);
}

ALWAYS_INLINE bool send_with_stack(struct thread *thread, uint64_t bits, const void *block, size_t size,
                                   struct unwind_caller caller)
{
    uint64_t head, *event = NULL;
    if (likely(thread))
        event = emit_reserve_stack(thread, &thread->hooks, 3, stack_of_caller(thread, caller), &head);
    if (unlikely(!event)) {
        bool is_heap = event_space(bits) == SPACE_HEAP;
        heap_count_loss(is_heap ? size : 0, is_heap);
        return false;
    }
    event[2] = size;
    heap_commit(thread, head | bits, block, 0);
    return true;
}

void heap_send_with_stack(uint64_t bits, const void *block, size_t size, struct unwind_caller caller)
{
    send_with_stack(session_thread(), bits, block, size, caller);
}

void heap_send(uint64_t bits, const void *block, size_t size)
{
    uint32_t words = event_kind(bits) == EVENT_UNMAP || event_kind(bits) == EVENT_COMMIT ? 3 : 2;
    struct thread *thread = session_thread();
    uint64_t *event = likely(thread) ? emit_reserve(thread, &thread->hooks, words) : NULL;
    if (unlikely(!event)) {
        heap_count_loss(0, 0);
        return;
    }
    if (words == 3)
        event[2] = size;
    heap_commit(thread, bits | event_head(0, words, 0), block, 0);
}

ALWAYS_INLINE void send_again(struct thread *thread, const union site *site, const void *block, size_t size)
{
    if (likely(emit_reserve(thread, &thread->hooks, 2)))
        heap_commit_again(thread, site, block, size);
    else
        heap_count_loss(size, 1);
}

/* The stack that was sent last is the site's. Accepts NULL. */
static void define(struct thread *thread, const union site *site)
{
    if (site && !emit_event(thread, EVENT_SITE, site->id, &(uint64_t){ sites_bytes(thread->sites) },
                            sizeof(uint64_t)))
        sites_forget(thread->sites);
}

static __attribute__((noinline)) void send_by_site(struct thread *thread, const void *block, size_t size,
                                                   struct unwind_caller caller)
{
    const union site *site = sites_search(thread->sites, caller);
    if (site)
        send_again(thread, site, block, size);
    else if (send_with_stack(thread, EVENT_ALLOCATE, block, size, caller))
        define(thread, sites_add(thread->sites, thread->hooks.walker));
}

/* In a process with a runtime. */
ALWAYS_INLINE void send_by_variant(struct thread *thread, const void *block, size_t size,
                                   struct unwind_caller caller)
{
    struct sites *sites = thread->sites;
    union site *site = sites->resting ? NULL : sites_guess(sites, caller) ?: sites_search(sites, caller);
    uint64_t key = site ? stacks_key(thread, site->role) : 0;
    const union site *variant = key ? sites_find_variant(sites, site, key) : NULL;
    if (likely(variant)) {
        send_again(thread, variant, block, size);
        return;
    }
    if (!send_with_stack(thread, EVENT_ALLOCATE, block, size, caller))
        return;
    if (site && key && stacks_role(thread) == site->role)
        define(thread, sites_add_variant(sites, site, key));
    else if (site || (site = sites_add(sites, thread->hooks.walker)))
        site->role = stacks_role(thread);
}

void *heap_allocated_slowly(void *block, size_t size, enum space space, uintptr_t pc, uintptr_t sp,
                            uintptr_t fp)
{
    struct unwind_caller caller = { pc, sp, fp };
    if (!block && space == SPACE_HEAP)
        local.recent_size = 0;
    if (session.settings.sample_bytes ? sampling_pick(block, size, space) : block != NULL) {
        struct thread *thread = session_thread();
        /* In a region of OpenMP's, a stack goes on in another thread's. */
        bool suits_sites = thread && heap_suits_sites(block, size, space) && !thread->teamwork;
        if (suits_sites && thread->sites && session.runtime) {
            send_by_variant(thread, block, size, caller);
        } else if (suits_sites && thread->sites) {
            send_by_site(thread, block, size, caller);
        } else {
            send_with_stack(thread, EVENT_ALLOCATE | event_space_bits(space), block, size, caller);
            if (suits_sites && ++thread->allocations % SITES_WARM_UP == 0 && !session.settings.sample_bytes &&
                atomic_compare_exchange_strong(&process.sites_maker, &(struct thread *){ NULL }, thread)) {
                thread->sites = sites_create();
                process.sites_maker = NULL;
            }
        }
    }
    return block;
}

bool heap_freeing_slowly(const void *block, enum space space)
{
    uint64_t bits = EVENT_FREE | event_space_bits(space);
    if (session.settings.sample_bytes) {
        if (!sampling_forget(block, space))
            return false;
        bits |= sampling_has_passed_over() ? EVENT_AFTER_OTHERS : 0;
    }
    inside_enter(INSIDE_US);
    heap_send(bits, block, 0);
    inside_leave(INSIDE_PROGRAM);
    return true;
}
