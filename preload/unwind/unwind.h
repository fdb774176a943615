/* unwind.h: walks the calling thread's stack. Never faults, allocates or changes errno, and holds no
 * descriptor. All but unwind_start() and the fork calls are signal-safe and need well under 1 KiB of the
 * caller's stack. */
#pragma once

#include "common/unwind/step.h"

struct unwind_module {
    const char *path; /* As the loader has it: empty for the program, and perhaps relative. */
    const uint8_t *build_id;
    size_t build_id_size;
    uintptr_t start; /* Its lowest mapped address. */
    bool is_plugin;  /* Not loaded with the program. */
};

/* Returns the number to add to an address in the module's file to make a frame. Called when a module is first
 * met, one call at a time, perhaps in a signal handler, with at least 32 KiB of stack. */
typedef uint64_t unwind_module_namer(const struct unwind_module *module);

/* Fills in the supplement of the module with that number, if it has one, in pages for the unwinder to unmap.
 * Returns false if that is not known yet. Called like the namer. */
typedef bool unwind_supplier(uint64_t number, bool may_wait, struct supplement *supplement);

void unwind_set_supplier(unwind_supplier *supplier);

/* A table is in the form of .eh_frame, and a list of them ends with NULL. */
enum unwind_change { UNWIND_ADD_TABLE, UNWIND_ADD_LIST, UNWIND_WITHDRAW };

/* For generated code. The tables stay the program's, and are read again for each new address. */
void unwind_change_tables(const void *tables, enum unwind_change kind);

/* The tree of those, for the collector to read. */
extern struct registered *unwind_registered __attribute__((visibility("hidden")));

/* On the main thread as the program starts, if unwind_start() may come later: notes which modules will last.
 */
void unwind_note_start(void);

/* Once, before any walk; later calls do nothing. Passes each loaded module to `namer`. The loader may
 * allocate meanwhile. If libunwind cannot be loaded this returns false, and walks follow frame pointers. Its
 * folder ends in a slash, or is empty for the loader to search. */
bool unwind_start(unwind_module_namer *namer, const char *libunwind_folder);

/* Around fork(), with signals blocked. In a child that was made without them, call the last one alone. */
void unwind_before_fork(void);
void unwind_after_fork_in_parent(void);
void unwind_after_fork_in_child(void);

/* From the start-up code of the library at `address`: passes it, and those loaded with it, to the namer.
 * Returns false if it was loaded with the program. */
bool unwind_after_load(uintptr_t address);

/* Call before and after dlclose(): forgets the rules of modules that are gone. */
void unwind_before_unload(void);
void unwind_after_unload(void);

/* Whether the caller was called by libunwind or the namer, inside a walk. All signals are blocked then and
 * must stay so: a hook on sigprocmask() returns 0 without doing anything. */
bool unwind_is_calling(void);

/* A walker remembers its last walk, to reuse it. It belongs to one thread and is not reentrant, so a thread
 * has one for its signal handler and one for its hooks. */
struct unwind_walker;

/* The caller provides this much zeroed memory, aligned to 64 bytes. Only what the depth needs is touched. */
size_t unwind_walker_bytes(void);

/* Prepares new or used memory for the calling thread. Touches one page, and is quick: it runs at each
 * thread's start, or in the thread's first signal handler. */
void unwind_walker_reset(struct unwind_walker *walker);

/* A frame is an interrupted PC, or a return address less one: in a module, as its file's address plus the
 * namer's number; elsewhere, as it is. */
struct unwind_stack {
    const uint64_t *frames; /* Outermost first. Valid until the walker's next walk. */
    uint32_t depth;
    uint32_t kept;  /* So many outermost frames are the same as in this walker's previous result. */
    bool truncated; /* It does not reach the thread's first frame. */
};

/* The registers of a hook's caller, as they will be when the hook returns. */
struct unwind_caller {
    uintptr_t pc, sp, fp;
};

/* Use in the exported function itself, so that no frame of ours is walked. */
#define UNWIND_CALLER()                                                                                \
    ((struct unwind_caller){ (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                             *(uintptr_t *)__builtin_frame_address(0) })

/* Only while the hook is running. May wait for another thread that is reading unwind tables, but not for
 * ever. */
const struct unwind_stack *unwind_from_caller(struct unwind_walker *walker, uintptr_t pc, uintptr_t sp,
                                              uintptr_t fp);

/* Of the walker's latest result: the first frame, from `index` on, whose SP is at or below the address, or
 * else the depth. */
uint32_t unwind_find_frame(const void *walker, uint32_t index, uintptr_t address);

/* Whether a signal has interrupted a frame of that result. */
bool unwind_is_interrupted(const struct unwind_walker *walker);

/* For a signal handler that runs with all signals blocked. Never sleeps. */
const struct unwind_stack *unwind_from_signal(struct unwind_walker *walker, const ucontext_t *context)
    __attribute__((nonnull));
