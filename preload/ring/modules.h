/* modules.h: numbers the modules of the whole process tree, in the table in shared memory. */
#pragma once

#include "preload/state.h"

struct own_places {
    uintptr_t library, vdso; /* Where each is mapped. */
    char program[PATH_MAX];
};

/* Filled in at the start. */
extern struct own_places own_places __attribute__((visibility("hidden")));

unwind_module_namer module_number;

/* Waits, briefly, until the collector has the files that this process was the first to announce: a program
 * may delete or replace its own as soon as it runs. */
void modules_await_opening(void);

/* Whether to announce modules that no walk has met. Some of the table is left for those that walks will. */
bool modules_may_announce_early(void);

/* From the start-up code of the library at `address`, inside dlopen(): has the collector open the new files,
 * which may be deleted as soon as that returns. */
void modules_after_load(uintptr_t address);

/* For a library without such code: has the collector open the file before it is loaded, */
void modules_before_load(const char *path);

/* and waits for the files that walks have announced. */
void modules_before_unload(void);
