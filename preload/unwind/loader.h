/* loader.h: asks which loaded module an address is in. Signal-safe, and takes no lock. */
#pragma once

#include <link.h>

enum loader_answer {
    LOADER_NONE,
    LOADER_FOUND,
    LOADER_BUSY, /* Only before glibc 2.35: a thread has stopped in the middle of unloading a library. */
};

/* Fills in the module's extent and its link map. */
enum loader_answer loader_find(uintptr_t address, struct dl_find_object *object);

/* What that does where glibc has no _dl_find_object(). It sees no namespace of dlmopen(). */
enum loader_answer loader_search(uintptr_t address, struct dl_find_object *object);
