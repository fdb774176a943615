#include "collector/sources/rings/supplements.h"

#include "collector/outside/index.h"
#include "collector/store/modules.h"
#include "collector/system/recording.h"
#include "common/base/idmap.h"

#include <sys/mman.h>

/* Takes so many slots in a row for good, from the half that threads can spare. Returns the first, or -1. */
static int64_t claim_slots(uint32_t count)
{
    _Atomic uint8_t *states = recording.arena->slot_states;
    for (uint32_t index = 0, claimed = 0; index < recording.shared.slot_count / 2; index++) {
        if (!atomic_compare_exchange_strong(&states[index], &(uint8_t){ SLOT_FREE }, SLOT_ADOPTED))
            for (; claimed; claimed--)
                atomic_store(&states[index - claimed], SLOT_FREE);
        else if (++claimed == count)
            return index + 1 - count;
    }
    return -1;
}

static void give(struct shared_module *shared, uint32_t module)
{
    struct supplement supplement = supplement_of_module(module);
    uint64_t bytes = slot_bytes(&recording.shared), count = (supplement.size + bytes - 1) / bytes;
    int64_t first = count && supplement.size <= UINT32_MAX ? claim_slots(count) : -1;
    void *place = first < 0 ? MAP_FAILED
                            : mmap(NULL, supplement.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                   recording.arena_fd, (off_t)slot_offset(&recording.shared, first));
    if (place != MAP_FAILED) {
        memcpy(place, supplement.words, supplement.size);
        munmap(place, supplement.size);
        shared->supplement_bytes = supplement.size;
    }
    atomic_store(&shared->supplement, SUPPLEMENT_GIVEN + (first < 0 ? 0 : first));
    futex_wake(&shared->supplement);
}

void supplements_serve(void)
{
    static uint32_t wanted_seen, announced_seen;
    static struct idmap judged, served;
    uint32_t wanted = atomic_load(&recording.arena->supplements_wanted),
             announced = atomic_load(&recording.arena->modules_announced);
    if (wanted == wanted_seen && announced == announced_seen)
        return;
    wanted_seen = wanted;
    announced_seen = announced;
    modules_poll();
    struct shared_module *shared;
    for (uint32_t number = 0, module; (module = module_next_announced(&number, &shared));) {
        bool is_new = !module_get(module)->is_early && !(*idmap_at(&judged, 0, number))++;
        if ((atomic_load(&shared->supplement) == SUPPLEMENT_WANTED ||
             (is_new && module_lacks_tables(module))) &&
            !(*idmap_at(&served, 0, number))++)
            give(shared, module);
    }
}
