#include "preload/unwind/loader.h"

#include "common/base/system.h"
#include "preload/unwind/memory.h"

#include <errno.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* Each walk under way holds one. Odd while it is held. */
static struct turn {
    _Alignas(64) _Atomic uint32_t count;
} turns[32];

enum { TURNS = sizeof turns / sizeof *turns };

static struct turn *take_turn(uint32_t *count)
{
    for (size_t i = 0, first = ((uintptr_t)count >> 12) % (TURNS - 1); i < TURNS; i++) {
        struct turn *turn = &turns[(first + i) % TURNS];
        uint32_t seen = atomic_load_explicit(&turn->count, memory_order_relaxed);
        if (seen % 2 == 0 && atomic_compare_exchange_strong(&turn->count, &seen, *count = seen + 1))
            return turn;
    }
    return NULL;
}

static void end_turn(struct turn *turn, uint32_t count)
{
    atomic_compare_exchange_strong(&turn->count, &count, count + 1);
}

/* A walk that was jumped out of, or whose thread is suspended, is given up on after a second. */
void loader_await_walks(void)
{
    enum { NAPS = 4000 };
    int saved_errno = errno;
    atomic_thread_fence(memory_order_seq_cst);
    for (struct turn *turn = turns; turn < turns + TURNS; turn++) {
        uint32_t seen = turn->count;
        for (int nap = 0; seen % 2 && turn->count == seen && nap < NAPS; nap++)
            futex_wait(&turn->count, seen, SECOND / NAPS);
        if (seen % 2)
            end_turn(turn, seen);
    }
    errno = saved_errno;
}

void loader_forget_walks(void)
{
    for (struct turn *turn = turns; turn < turns + TURNS; turn++)
        if (turn->count % 2)
            turn->count++;
}

/* A link map's private part has the module's first address, and then its end. Our own shows where. */
static size_t find_extent_word(const struct link_map *map)
{
    enum { FIRST_WORD = 80, LAST_WORD = 130 };
    const uintptr_t *words = (const uintptr_t *)map, start = (uintptr_t)&__ehdr_start;
    for (size_t word = FIRST_WORD; word < LAST_WORD; word++)
        if (words[word] == start && words[word + 1] > (uintptr_t)_DYNAMIC)
            return word;
    return 0;
}

static struct link_map *read_link(struct link_map *const *link)
{
    return __atomic_load_n(link, __ATOMIC_ACQUIRE);
}

/* Another thread may unlink a map while we look at it, and free it too if that passes no hook. That breaks
 * one of the two links between it and the map before, whichever of them goes first, so nothing that was read
 * is used until both are seen to hold. */
static bool is_linked(const struct link_map *before, const struct link_map *map)
{
    atomic_thread_fence(memory_order_acquire);
    return !before || (read_link(&before->l_next) == map && read_link(&map->l_prev) == before);
}

/* The kernel leaves gaps in the program and in the loader, where anything may be mapped. */
static bool is_in_gap(const struct link_map *map, const ElfW(Ehdr) * elf, uintptr_t address)
{
    if ((map != _r_debug.r_map && map->l_addr != _r_debug.r_ldbase) || memcmp(elf, ELFMAG, SELFMAG) != 0)
        return false;
    struct segments segments = { map->l_addr, (const void *)((const char *)elf + elf->e_phoff),
                                 elf->e_phnum };
    return elf->e_phoff < PAGE / 2 && !segment_find(&segments, PT_LOAD, address);
}

static enum loader_answer walk_list(uintptr_t address, size_t word, struct dl_find_object *object)
{
    for (struct link_map *before = NULL, *map = _r_debug.r_map, *after; map; before = map, map = after) {
        void *const *extent = (void *const *)map + word;
        object->dlfo_map_start = extent[0];
        object->dlfo_map_end = extent[1];
        object->dlfo_link_map = map;
        after = read_link(&map->l_next);
        if (!is_linked(before, map))
            return LOADER_BUSY;
        if (address >= (uintptr_t)object->dlfo_map_start && address < (uintptr_t)object->dlfo_map_end &&
            !is_in_gap(map, object->dlfo_map_start, address))
            return LOADER_FOUND;
    }
    return LOADER_NONE;
}

enum loader_answer loader_search(uintptr_t address, struct dl_find_object *object)
{
    enum { TRIES = 8 };
    static size_t word; /* The first call comes as we start, while the list holds still. */
    for (const struct link_map *map = _r_debug.r_map; map && !word; map = map->l_next)
        if (map->l_ld == _DYNAMIC)
            word = find_extent_word(map);
    if (!word || is_single_threaded())
        return word ? walk_list(address, word, object) : LOADER_NONE;
    uint32_t count;
    struct turn *turn = take_turn(&count);
    enum loader_answer answer = LOADER_BUSY;
    for (int try = 0; turn && try < TRIES && answer == LOADER_BUSY; try++)
        answer = walk_list(address, word, object);
    if (turn)
        end_turn(turn, count);
    return answer;
}

enum loader_answer loader_find(uintptr_t address, struct dl_find_object *object)
{
    if (!_dl_find_object)
        return loader_search(address, object);
    return _dl_find_object((void *)address, object) == 0 ? LOADER_FOUND : LOADER_NONE;
}
