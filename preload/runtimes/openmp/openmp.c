/* openmp.c: leads the calls that open OpenMP's regions, and its barriers, to our hooks.
 *
 * They cannot be exported: programs look for those names, and may load several copies of a runtime privately.
 * So each copy's own definitions are changed, as rebind.h describes. */
#include "preload/dso.h"
#include "preload/next.h"
#include "preload/runtimes/openmp/hooks.h"
#include "preload/runtimes/runtimes.h"
#include "preload/trampoline.h"
#include "preload/unwind/loader.h"
#include "preload/unwind/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The table holds no pointers, so a process that does not use it never touches its page. */
static const struct {
    char name[47];
    uint8_t kind;
} entries[] = {
    { "GOMP_parallel", HOOK_OPENS },
    { "GOMP_parallel_sections", HOOK_OPENS },
    { "GOMP_parallel_loop_static", HOOK_OPENS },
    { "GOMP_parallel_loop_dynamic", HOOK_OPENS },
    { "GOMP_parallel_loop_guided", HOOK_OPENS },
    { "GOMP_parallel_loop_runtime", HOOK_OPENS },
    { "GOMP_parallel_loop_nonmonotonic_dynamic", HOOK_OPENS },
    { "GOMP_parallel_loop_nonmonotonic_guided", HOOK_OPENS },
    { "GOMP_parallel_loop_nonmonotonic_runtime", HOOK_OPENS },
    { "GOMP_parallel_loop_maybe_nonmonotonic_runtime", HOOK_OPENS },
    { "GOMP_parallel_reductions", HOOK_OPENS_READING },
    { "GOMP_barrier", HOOK_MEETS },
    { "GOMP_loop_end", HOOK_MEETS },
    { "GOMP_sections_end", HOOK_MEETS },
    { "GOMP_barrier_cancel", HOOK_WAITS },
    { "GOMP_loop_end_cancel", HOOK_WAITS },
    { "GOMP_sections_end_cancel", HOOK_WAITS },
    { "GOMP_single_copy_start", HOOK_WAITS },
    { "__kmpc_fork_call", HOOK_FORKS },
    { "__kmpc_barrier", HOOK_MEETS },
    { "__kmpc_copyprivate", HOOK_MEETS },
    { "__kmpc_cancel_barrier", HOOK_WAITS },
    { "__kmpc_reduce", HOOK_WAITS },
    { "__kmpc_reduce_nowait", HOOK_WAITS },
    { "__kmpc_end_reduce", HOOK_WAITS },
};

enum { ENTRY_COUNT = sizeof entries / sizeof *entries, BINDING_COUNT = 256 };

/* Changed only inside dl_iterate_phdr(), which holds a lock. */
static struct library libraries[BINDING_COUNT / ENTRY_COUNT];
static struct binding bindings[BINDING_COUNT]; /* ENTRY_COUNT for each library. */
static const struct binding *newest;           /* The first of the library that was changed last. */
static const struct dso *definer;              /* That library, while it is being changed. */

static int find_tool(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct dso module;
    /* The runtime has a weak one of its own, and loads a tool by itself for ThreadSanitizer. */
    return dso_read(&module, info) &&
           (dso_find(&module, "__tsan_init") ||
            (dso_find(&module, "ompt_start_tool") && !dso_find(&module, "omp_get_level") &&
             !strstr(module.path, "/libarcher.so") && strcmp(module.path, "libarcher.so") != 0));
}

/* An OMPT tool is told who called the runtime, and that must not be one of our hooks. */
static __attribute__((noinline)) void decide(struct library *library)
{
    int saved_errno = errno;
    const struct module *module = modules_known_at((uintptr_t)library->get_level),
                        *us = modules_known_at((uintptr_t)decide);
    const char *tools = getenv("OMP_TOOL_LIBRARIES");
    bool is_followed =
        module && us && !(library->invoke && ((tools && *tools) || dl_iterate_phdr(find_tool, NULL)));
    if (is_followed) {
        library->module = (module->start + module->frame_offset) >> FRAME_MODULE_SHIFT;
        library->us = (us->start + us->frame_offset) >> FRAME_MODULE_SHIFT;
    }
    library->state = is_followed ? LIBRARY_FOLLOWED : LIBRARY_LEFT_ALONE;
    errno = saved_errno;
}

/* Must end in a jump, which leaves the arguments on the stack and the return address as they are. */
static __attribute__((noinline)) uintptr_t follow(TRAMPOLINE_PARAMETERS, double number)
{
    const struct binding *binding = &bindings[(int)number];
    if (binding->library->state == LIBRARY_UNCALLED)
        decide(binding->library);
    uintptr_t chosen = binding->library->state == LIBRARY_FOLLOWED ? openmp_choose(binding) : binding->real;
    return ((uintptr_t(*)(TRAMPOLINE_PARAMETERS))chosen)(TRAMPOLINE_ARGUMENTS);
}

#define EACH_TRAMPOLINE(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03)
DEFINE_TRAMPOLINES(EACH_TRAMPOLINE)

static uintptr_t choose_for_client(struct got_entry slot)
{
    for (int i = 0; dso_holds(definer, slot.value) && i < ENTRY_COUNT; i++)
        if (newest[i].real == slot.value && strcmp(slot.name, entries[i].name) == 0)
            return trampoline_address(newest + i - bindings);
    return slot.value;
}

/* All have been relocated: the program is starting, or this thread has the loader's lock. */
static int rewrite_slots(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct dso module;
    if (dso_read(&module, info))
        dso_rewrite_got(&module, choose_for_client);
    return 0;
}

/* That of a copy which has been unloaded serves again. */
static struct library *find_room(const struct dso *module)
{
    struct dl_find_object found;
    for (struct library *library = libraries; library < libraries + BINDING_COUNT / ENTRY_COUNT; library++) {
        uintptr_t address = (uintptr_t)library->get_level;
        if (!address || dso_holds(module, address) || loader_find(address, &found) == LOADER_NONE)
            return library;
    }
    return NULL;
}

static int rebind(struct dl_phdr_info *info, size_t size, void *signature)
{
    (void)size;
    struct dso module;
    if (!dso_read(&module, info) || !dso_holds(&module, (uintptr_t)signature))
        return 0;
    struct library *library = find_room(&module), found = {
        .get_level = signature,
        .get_thread_num = (int (*)(void))dso_find(&module, "omp_get_thread_num"),
        .get_num_threads = (int (*)(void))dso_find(&module, "omp_get_num_threads"),
        .invoke = (__typeof__(found.invoke))dso_find(&module, "__kmp_invoke_microtask"),
    };
    /* It may have been changed already. */
    if (!library || !found.get_thread_num || !found.get_num_threads ||
        !dso_holds(&module, dso_find(&module, entries[0].name)) || !dso_unlock_symbols(&module, true))
        return 1;
    *library = found;
    struct binding *first = bindings + (library - libraries) * ENTRY_COUNT;
    for (int i = 0; i < ENTRY_COUNT; i++) {
        uintptr_t real =
            entries[i].kind != HOOK_FORKS || found.invoke ? dso_find(&module, entries[i].name) : 0;
        first[i] = (struct binding){ library, real, entries[i].kind };
        if (real)
            dso_redefine(&module, entries[i].name, real, trampoline_address(first + i - bindings));
    }
    dso_unlock_symbols(&module, false);
    newest = first;
    definer = &module;
    dl_iterate_phdr(rewrite_slots, NULL);
    definer = NULL;
    return 1;
}

void openmp_consider(const struct dso *module)
{
    uintptr_t signature = session.settings.modes ? dso_find(module, "omp_get_level") : 0;
    if (!signature)
        return;
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    dl_iterate_phdr(rebind, (void *)signature);
    inside_leave(before);
    errno = saved_errno;
}

/* A program may ask which library a function that it has found is in. */
EXPORT int dladdr(const void *address, Dl_info *info)
{
    process_modes();
    for (int number = 0; newest && number < BINDING_COUNT; number++) {
        if ((uintptr_t)address != trampoline_address(number))
            continue;
        int found = next.dladdr((const void *)bindings[number].real, info);
        info->dli_sname = entries[number % ENTRY_COUNT].name;
        info->dli_saddr = (void *)address;
        return found;
    }
    return next.dladdr(address, info);
}
