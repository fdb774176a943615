/* new.c: C++'s operator new and delete in every form, by their mangled names.
 *
 * Each calls the operator that the program would have called, so replacements, new handlers and exceptions
 * work as before. That operator may call malloc, another form of new, or nothing that we see. An exception
 * may pass through at any point, so no flag is held across it: the hooks leave notes in TLS, to record each
 * block once. */
#include "preload/heap/calls.h"
#include "preload/next.h"
#include "preload/rebind/trampolines.h"

#include <link.h>

struct search {
    size_t skip;
    char path[PATH_MAX];
};

static int find_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (search->skip--)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
    return 1;
}

/* A C program may load C++ code with RTLD_LOCAL, whose runtime next_find() does not see. The runtime that is
 * found stays loaded, because we keep the address. */
static void *find_in_plugins(const char *name, const void *ours)
{
    for (size_t index = 0;; index++) {
        struct search search = { .skip = index };
        if (!dl_iterate_phdr(find_module, &search))
            return NULL;
        void *module = *search.path ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!module)
            continue;
        void *found = trampoline_bypass(dlsym(module, name));
        Dl_info owner;
        bool usable = found && found != ours && dladdr(found, &owner) &&
                      dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        next.dlclose(module);
        if (usable)
            return found;
    }
}

static __attribute__((noinline, cold)) void *find_operator(const char *name, const void *ours)
{
    process_modes();
    uint8_t before = inside_enter(INSIDE_US);
    void *found = trampoline_bypass(next_find(name));
    if (!found) {
        found = find_in_plugins(name, ours);
        dlerror();
    }
    inside_leave(before);
    return found;
}

#define FIND_REAL(name)            \
    static __typeof__(name) *real; \
    if (unlikely(!real))           \
    real = (__typeof__(name) *)find_operator(#name, (const void *)(name))

#define NEW(name, parameters, ...)                                                    \
    EXPORT void *name parameters                                                      \
    {                                                                                 \
        FIND_REAL(name);                                                              \
        if (!heap_is_watched())                                                       \
            return real(__VA_ARGS__);                                                 \
        uint64_t bytes_to_pass = begin_new(size);                                     \
        return conclude_new(real(__VA_ARGS__), size, bytes_to_pass, UNWIND_CALLER()); \
    }

#define DELETE(name, parameters, ...)                                                                    \
    EXPORT void name parameters                                                                          \
    {                                                                                                    \
        FIND_REAL(name);                                                                                 \
        if (!heap_frees_are_watched() || !heap_may_hold(block, SPACE_HEAP) || block == local.deleting) { \
            real(__VA_ARGS__);                                                                           \
            return;                                                                                      \
        }                                                                                                \
        heap_freeing(block, SPACE_HEAP);                                                                 \
        local.deleting = block;                                                                          \
        real(__VA_ARGS__);                                                                               \
        local.deleting = NULL;                                                                           \
    }

/* Each form for objects (nw, dl) and for arrays (na, da). */
#define NEWS(suffix, parameters, ...)          \
    NEW(_Znw##suffix, parameters, __VA_ARGS__) \
    NEW(_Zna##suffix, parameters, __VA_ARGS__)
#define DELETES(suffix, parameters, ...)          \
    DELETE(_Zdl##suffix, parameters, __VA_ARGS__) \
    DELETE(_Zda##suffix, parameters, __VA_ARGS__)

NEWS(m, (size_t size), size)
NEWS(mRKSt9nothrow_t, (size_t size, const void *tag), size, tag)
NEWS(mSt11align_val_t, (size_t size, size_t alignment), size, alignment)
NEWS(mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, const void *tag), size, alignment, tag)

DELETES(Pv, (void *block), block)
DELETES(Pvm, (void *block, size_t size), block, size)
DELETES(PvRKSt9nothrow_t, (void *block, const void *tag), block, tag)
DELETES(PvSt11align_val_t, (void *block, size_t alignment), block, alignment)
DELETES(PvmSt11align_val_t, (void *block, size_t size, size_t alignment), block, size, alignment)
DELETES(PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, const void *tag), block, alignment,
        tag)
