/* loader.h: asks which loaded module an address is in. Signal-safe, and takes no lock. */
#pragma once

#include <link.h>

enum loader_answer {
    LOADER_NONE,
    LOADER_FOUND,
    LOADER_BUSY, /* Only before glibc 2.35, and seldom: the list cannot be read at this moment. */
};

/* Fills in the module's extent and its link map. */
enum loader_answer loader_find(uintptr_t address, struct dl_find_object *object);

/* What that does where glibc has no _dl_find_object(). It sees no namespace of dlmopen(). */
enum loader_answer loader_search(uintptr_t address, struct dl_find_object *object);

/* Waits for the searches that are under way. */
void loader_await_walks(void);

/* Before each free(), where loader_search() is in use: the block may be an entry that a search has reached,
 * and malloc may then give its page back. */
static inline void loader_before_free(void)
{
    if (__builtin_expect(_r_debug.r_state == RT_DELETE, 0))
        loader_await_walks();
}

/* In a fork's child, which lacks the threads that were searching. */
void loader_forget_walks(void);
