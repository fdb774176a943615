#include "preload/threads/slots.h"

#include <sys/mman.h>

/* The most address space that reaching a slot borrows. */
enum { LONGEST_HOP = 32 << 20 };

static char *duplicate(char *mapping, size_t bytes)
{
    return (char *)syscall(SYS_mremap, mapping, 0L, bytes, MREMAP_MAYMOVE);
}

/* With no descriptor, a later part of the file is reached by duplicating a mapping at a greater length and
 * unmapping its front. That works after a chroot, a change of user, and with no descriptor to spare. */
static char *map_forward(char *from, uint64_t distance, size_t bytes)
{
    char *here = from;
    for (uint64_t hop = LONGEST_HOP; hop >= LARGEST_PAGE;) {
        uint64_t step = distance < hop ? distance : hop;
        char *longer = duplicate(here, step + bytes);
        if (longer == MAP_FAILED) {
            hop /= 2;
            continue;
        }
        if (here != from)
            syscall(SYS_munmap, here, bytes);
        syscall(SYS_munmap, longer, step);
        here = longer + step;
        if ((distance -= step) == 0)
            return here;
    }
    if (here != from)
        syscall(SYS_munmap, here, bytes);
    return MAP_FAILED;
}

static struct shared_slot *map_slot(int fd, uint32_t index)
{
    const struct shared_settings *settings = &session.settings;
    uint64_t offset = slot_offset(settings, index), bytes = slot_bytes(settings);
    struct shared_slot *near = atomic_load(&process.newest_slot);
    char *slot;
    if (fd >= 0)
        slot = (char *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    else if (near && near->index < index)
        slot = map_forward((char *)near, offset - slot_offset(settings, near->index), bytes);
    else
        slot = map_forward((char *)session.arena, offset, bytes);
    if (slot == MAP_FAILED)
        return NULL;
    syscall(SYS_madvise, slot, bytes, MADV_DONTFORK);
    return (struct shared_slot *)slot;
}

void *slots_map(uint32_t index, size_t bytes)
{
    char *slots = map_forward((char *)session.arena, slot_offset(&session.settings, index), bytes);
    return slots == MAP_FAILED ? NULL : slots;
}

struct shared_slot *slot_claim(int fd)
{
    struct arena *arena = session.arena;
    for (uint32_t i = 0; i < session.settings.slot_count; i++) {
        uint8_t state = SLOT_FREE;
        if (atomic_load_explicit(&arena->slot_states[i], memory_order_relaxed) != SLOT_FREE ||
            !atomic_compare_exchange_strong(&arena->slot_states[i], &state, SLOT_CLAIMED))
            continue;
        struct shared_slot *slot = map_slot(fd, i);
        if (!slot) {
            atomic_store(&arena->slot_states[i], SLOT_FREE);
            break;
        }
        slot->index = i;
        atomic_store(&process.newest_slot, slot);
        return slot;
    }
    return NULL;
}

void slot_publish(struct shared_slot *slot)
{
    struct arena *arena = session.arena;
    uint32_t index = slot->index;
    slot->order = atomic_load(&arena->claims);
    for (uint32_t used = atomic_load(&arena->slots_used); used <= index;)
        atomic_compare_exchange_weak(&arena->slots_used, &used, index + 1);
    atomic_store(&arena->slot_states[index], SLOT_READY);
    atomic_fetch_add(&arena->claims, 1);
}
