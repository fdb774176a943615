#include "preload/threads/supplements.h"

#include "preload/ring/emit.h"
#include "preload/threads/slots.h"

#include <string.h>

/* Others wait for the unwinder's lock a little longer than this. */
#define PATIENCE_NS (250 * MILLISECOND)

/* A collector that has not answered since it was last given up on is not waited for again. */
static void await_answer(struct shared_module *module)
{
    static const struct shared_module *given_up_on;
    if (given_up_on && atomic_load(&given_up_on->supplement) == SUPPLEMENT_WANTED)
        return;
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    while (atomic_load(&module->supplement) == SUPPLEMENT_WANTED && emit_collector_lives() &&
           clock_ns(CLOCK_MONOTONIC) < limit_ns)
        futex_wait(&module->supplement, SUPPLEMENT_WANTED, 10 * MILLISECOND);
    given_up_on = module;
}

/* A mapping that forks inherit would keep the collector waiting for them. */
static struct supplement copy(uint32_t first_slot, size_t size)
{
    void *shared = slots_map(first_slot, size), *own = shared ? pages_map(size) : NULL;
    if (own)
        memcpy(own, shared, size);
    if (shared)
        syscall(SYS_munmap, shared, size);
    return (struct supplement){ own, own ? size : 0 };
}

bool supplement_fetch(uint64_t number, bool may_wait, struct supplement *supplement)
{
    uint64_t offset = ((number >> FRAME_MODULE_SHIFT) - 1) * ARENA_MODULE_UNIT;
    if (!session.arena || offset >= ARENA_MODULE_BYTES)
        return true;
    struct shared_module *module = (struct shared_module *)(session.arena->modules + offset);
    if (atomic_compare_exchange_strong(&module->supplement, &(uint32_t){ SUPPLEMENT_UNKNOWN },
                                       SUPPLEMENT_WANTED)) {
        atomic_fetch_add(&session.arena->supplements_wanted, 1);
        arena_wake_collector(session.arena);
    }
    if (may_wait)
        await_answer(module);
    uint32_t state = atomic_load(&module->supplement), size = module->supplement_bytes;
    if (state < SUPPLEMENT_GIVEN)
        return false;
    if (size && slot_offset(&session.settings, state - SUPPLEMENT_GIVEN) + size <=
                    slot_offset(&session.settings, session.settings.slot_count))
        *supplement = copy(state - SUPPLEMENT_GIVEN, size);
    return true;
}
