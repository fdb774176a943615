#include "collector/sources/rings/slots.h"

#include "collector/sources/rings/ingest.h"
#include "collector/sources/rings/perf.h"

#include <sys/mman.h>
#include <sys/param.h>

#define IDLE_NS (500 * MILLISECOND)

/* Each stays mapped when it is released, because it is likely to be claimed again soon. */
static ARRAY(struct slot *) slots;
static uint32_t claims_seen;

struct arrival {
    struct slot *slot;
    uint32_t order;
};

bool slots_are_new(void)
{
    return atomic_load(&recording.arena->claims) != claims_seen;
}

struct slot *slot_get(uint32_t index)
{
    return index < slots.count && slots.items[index] && slots.items[index]->process ? slots.items[index]
                                                                                    : NULL;
}

void slots_each(void (*visit)(struct slot *slot))
{
    array_each(slot, &slots)
        if (*slot && (*slot)->process)
            visit(*slot);
}

static struct slot *map(uint32_t index)
{
    array_extend(&slots, index + 1);
    if (!slots.items[index]) {
        void *shared = mmap(NULL, slot_bytes(&recording.shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                            recording.arena_fd, (off_t)slot_offset(&recording.shared, index));
        if (shared == MAP_FAILED)
            return NULL;
        struct slot *slot = slots.items[index] = xcalloc(1, sizeof *slot);
        slot->shared = shared;
        slot->index = index;
        slot->perf_fd = -1;
    }
    ingest_open(slots.items[index]);
    return slots.items[index];
}

static int compare_arrivals(const void *a, const void *b)
{
    const struct arrival *left = a, *right = b;
    return COMPARE(left->order, right->order);
}

static bool is_ready(uint32_t index)
{
    return index < recording.shared.slot_count && recording.arena->slot_states[index] == SLOT_READY &&
           !slot_get(index);
}

void slots_adopt_threads(struct process *process)
{
    uint32_t used = slots_are_new() ? atomic_load(&recording.arena->slots_used) : 0;
    for (uint32_t index = 0; index < used && index < ARENA_MAX_SLOTS; index++) {
        struct slot *slot = is_ready(index) ? map(index) : NULL;
        if (slot && slot->shared->leader == member_of(process)->slots.items[0]->index) {
            recording.arena->slot_states[index] = SLOT_ADOPTED;
            slot->process = process;
            array_push(&member_of(process)->slots, slot);
        }
    }
}

void slots_adopt_new(void (*adopt)(struct slot *slot))
{
    if (!slots_are_new())
        return;
    /* A scan may pass a slot just before it is ready, and then find a later one that depends on it. So scan
     * until nothing more turns up. */
    ARRAY(struct arrival) arrivals = { 0 };
    size_t before;
    uint32_t first_order = claims_seen - ARENA_MAX_SLOTS; /* The counter wraps. */
    do {
        before = arrivals.count;
        claims_seen = atomic_load(&recording.arena->claims);
        uint32_t used = atomic_load(&recording.arena->slots_used);
        for (uint32_t index = 0; index < used && index < ARENA_MAX_SLOTS; index++) {
            if (!is_ready(index))
                continue;
            recording.arena->slot_states[index] = SLOT_ADOPTED;
            struct slot *slot = map(index);
            if (slot)
                array_push(&arrivals, (struct arrival){ slot, slot->shared->order - first_order });
            else
                atomic_fetch_add(&recording.arena->refusals, 1);
        }
    } while (arrivals.count != before && arrivals.count < ARENA_MAX_SLOTS);

    array_sort(&arrivals, compare_arrivals);
    array_each(arrival, &arrivals)
        if (!arrival->slot->process)
            adopt(arrival->slot);
    array_free(&arrivals);
}

void slot_release(struct slot *slot)
{
    enum { KEPT_BYTES = 65536 };
    perf_close(slot);
    if (slot->hooks.reader.position * sizeof(uint64_t) > KEPT_BYTES)
        madvise((char *)slot->shared + KEPT_BYTES, slot_bytes(&recording.shared) - KEPT_BYTES, MADV_REMOVE);
    recording.arena->ring_budget += (int64_t)MIN(slot->shared->hooks.borrowed, recording.shared.hook_words);
    memset((void *)slot->shared, 0, sizeof *slot->shared);
    slot->process = NULL;
    slot->thread = NULL;
    slot->perf_ticks = 0;
    atomic_store(&recording.arena->slot_states[slot->index], SLOT_FREE);
}

void slots_shrink_idle(struct process *process)
{
    uint64_t now_ns = recording_now();
    array_each(item, &member_of(process)->slots) {
        struct slot *slot = *item;
        if (slot->hooks.reader.position - slot->idle_at > RING_LEAST_LAP) {
            slot->idle_at = slot->hooks.reader.position;
            slot->idle_since_ns = now_ns;
        } else if (now_ns - slot->idle_since_ns > IDLE_NS && slot->shared->hooks.borrowed) {
            ring_shrink(&slot->hooks.reader, &recording.arena->ring_budget);
        }
    }
}

static uint64_t touched_words(const struct ring *ring, uint64_t capacity)
{
    return MIN(MAX(ring->longest_lap, ring->head % capacity), capacity);
}

uint64_t slots_resident_bytes(struct process *process)
{
    /* The slot's first page, the thread's state, and the pages that its walkers begin with. */
    enum { BYTES_PER_THREAD = 16384 };
    uint64_t bytes = 0;
    array_each(slot, &member_of(process)->slots)
        bytes += BYTES_PER_THREAD + (*slot)->site_bytes +
                 sizeof(uint64_t) * (touched_words(&(*slot)->shared->hooks, recording.shared.hook_words) +
                                     touched_words(&(*slot)->shared->samples, SLOT_SAMPLE_WORDS));
    return bytes;
}
