/* registry.c: the process's timers by name, in a trie of the names' hashes. It only grows, and takes no lock,
 * so a fork or a signal may come at any moment. */
#include "preload/api/api.h"

#include <errno.h>
#include <string.h>

enum { CHUNK_BYTES = 16384 };

struct chunk {
    _Atomic size_t used;
    char bytes[];
};

static _Atomic(struct ringprof_timer *) root;
static _Atomic(struct chunk *) newest_chunk;
static _Atomic uint32_t count;

static void *allocate(size_t bytes)
{
    bytes = (bytes + 7) & -8;
    struct chunk *chunk = newest_chunk;
    size_t offset = chunk ? atomic_fetch_add(&chunk->used, bytes) : CHUNK_BYTES;
    if (sizeof *chunk + offset + bytes <= CHUNK_BYTES)
        return chunk->bytes + offset;
    int saved_errno = errno;
    chunk = pages_map(sizeof *chunk + bytes > CHUNK_BYTES ? sizeof *chunk + bytes : CHUNK_BYTES);
    errno = saved_errno;
    if (!chunk)
        return NULL;
    chunk->used = bytes;
    newest_chunk = chunk;
    return chunk->bytes;
}

/* Returns the timer, or else NULL and the empty place for it. */
static struct ringprof_timer *search(const char *name, _Atomic(struct ringprof_timer *) **place)
{
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = (hash ^ (hash >> 32) ^ (uint8_t)*letter) * 0x9e3779b97f4a7c15;
    struct ringprof_timer *timer;
    for (*place = &root; (timer = **place) && strcmp(timer->name, name) != 0; hash <<= 2)
        *place = &timer->children[hash >> 62];
    return timer;
}

static struct ringprof_timer *make(const char *name)
{
    size_t size = strlen(name) + 1;
    uint32_t id = count < TIMER_MAX_COUNT ? ++count : UINT32_MAX;
    struct ringprof_timer *timer = id <= TIMER_MAX_COUNT ? allocate(sizeof *timer + size) : NULL;
    if (timer) {
        timer->id = id;
        memcpy(timer->name, name, size);
    }
    return timer;
}

static struct ringprof_timer *add(const char *name, bool must_be_new)
{
    if (!name || !*name) {
        api_fail("A timer needs a name.");
        return NULL;
    }
    _Atomic(struct ringprof_timer *) *place;
    struct ringprof_timer *found, *made = NULL;
    while (!(found = search(name, &place))) {
        if (!made && !(made = make(name))) {
            api_fail("No room for timer %s: there can be %d.", name, TIMER_MAX_COUNT);
            return NULL;
        }
        if (atomic_compare_exchange_strong(place, &found, made))
            return made;
    }
    if (!must_be_new)
        return found;
    api_fail("Name %s for a timer is already taken.", name);
    return NULL;
}

struct ringprof_timer *registry_create(const char *name)
{
    return add(name, true);
}

struct ringprof_timer *registry_get_or_create(const char *name)
{
    return add(name, false);
}

struct ringprof_timer *registry_get(const char *name)
{
    _Atomic(struct ringprof_timer *) *place;
    struct ringprof_timer *timer = name ? search(name, &place) : NULL;
    if (!timer)
        api_fail("Timer with name %s not found.", name ? name : "");
    return timer;
}
