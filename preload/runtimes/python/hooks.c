/* hooks.c: what CPython has to tell: that a code object goes, what it allocates, and which lock is the GIL.
 */
#include "common/runtimes/python/python.h"
#include "preload/heap/calls.h"
#include "preload/runtimes/runtimes.h"
#include "preload/unwind/memory.h"

/* PyMemAllocatorDomain and PyMemAllocatorEx. */
enum domain { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJECT, DOMAIN_COUNT };

struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

static const struct python *python;
static void (*deallocate_code)(void *code);
static void (*get_allocator)(enum domain, struct allocator *),
    (*set_allocator)(enum domain, struct allocator *);
static struct allocator inner[DOMAIN_COUNT];

static void on_code_end(void *code)
{
    stacks_forget_code((uintptr_t)code);
    deallocate_code(code);
}

static void attach(const struct runtime *runtime, const struct runtime_module *module)
{
    python = (const struct python *)runtime;
    void (**slot)(void *) = (void (**)(void *))(python->code_type + python->header + TYPE_DEALLOCATE);
    deallocate_code = *slot;
    __atomic_store_n(slot, on_code_end, __ATOMIC_RELEASE);
    get_allocator = (__typeof__(get_allocator))module->find(module, "PyMem_GetAllocator").start;
    set_allocator = (__typeof__(set_allocator))module->find(module, "PyMem_SetAllocator").start;
    memset(inner, 0, sizeof inner);
}

/* A large block comes from malloc(), and a call that sampling has passed over must get no second chance
 * there. */
#define ALLOCATE(size, call)                                             \
    if (!heap_is_watched())                                              \
        return (call);                                                   \
    inside_enter(INSIDE_ALLOCATOR);                                      \
    void *block = (call);                                                \
    if (!sampling_passes_over(size))                                     \
        return heap_allocated(block, size, SPACE_HEAP, UNWIND_CALLER()); \
    inside_leave(INSIDE_PROGRAM);                                        \
    return block

#define WRAP(name, domain)                                                    \
    static void *name##_malloc(void *context, size_t size)                    \
    {                                                                         \
        ALLOCATE(size, inner[domain].malloc(context, size));                  \
    }                                                                         \
    static void *name##_calloc(void *context, size_t count, size_t size)      \
    {                                                                         \
        ALLOCATE((count * size), inner[domain].calloc(context, count, size)); \
    }                                                                         \
    static void *name##_realloc(void *context, void *block, size_t size)      \
    {                                                                         \
        REALLOCATE(block, size, inner[domain].realloc(context, block, size)); \
    }                                                                         \
    static void name##_free(void *context, void *block)                       \
    {                                                                         \
        release(&inner[domain], context, block);                              \
    }

ALWAYS_INLINE void release(const struct allocator *allocator, void *context, void *block)
{
    if (!heap_frees_are_watched()) {
        allocator->free(context, block);
        return;
    }
    if (heap_may_hold(block, SPACE_HEAP))
        heap_freeing(block, SPACE_HEAP);
    inside_enter(INSIDE_ALLOCATOR);
    allocator->free(context, block);
    inside_leave(INSIDE_PROGRAM);
}

WRAP(raw, DOMAIN_RAW)
WRAP(mem, DOMAIN_MEM)
WRAP(object, DOMAIN_OBJECT)

static const struct allocator wrappers[DOMAIN_COUNT] = {
    { NULL, raw_malloc, raw_calloc, raw_realloc, raw_free },
    { NULL, mem_malloc, mem_calloc, mem_realloc, mem_free },
    { NULL, object_malloc, object_calloc, object_realloc, object_free },
};

/* The allocators are chosen before there is an interpreter, and its first object needs a mapping. Ours stay
 * in the chain from then on, below tracemalloc's, until a new Py_Initialize() puts the plain ones back. */
static bool before_mapping(void)
{
    bool has_begun = false;
    if (!get_allocator || !set_allocator ||
        !*(const uintptr_t *)(python->runtime.state.start + python->interpreters))
        return false;
    /* Only a free-threaded build may have a raw allocator that is not malloc(). */
    for (enum domain domain = python->is_free_threaded ? DOMAIN_RAW : DOMAIN_MEM; domain < DOMAIN_COUNT;
         domain++) {
        struct allocator now, ours = wrappers[domain];
        get_allocator(domain, &now);
        if (inner[domain].malloc && now.malloc != inner[domain].malloc)
            continue;
        inner[domain] = now;
        ours.context = now.context; /* Another thread may see half of the change. */
        set_allocator(domain, &ours);
        has_begun = true;
    }
    return has_begun;
}

/* Each interpreter may have a GIL, so it is known by its shape. CPython has no other condition with a
 * deadline, but a program that it is linked into may. */
static const int *global_lock(const pthread_cond_t *condition, const pthread_mutex_t *mutex)
{
    const int *is_held = (const int *)((const char *)condition - GIL_HELD_BACK);
    uintptr_t holder = (uintptr_t)condition - GIL_HOLDER_BACK;
    bool is_readable =
        page_start(holder) == page_start((uintptr_t)condition) || memory_is_readable(holder, WORD);
    return (const void *)mutex == condition + 1 && is_readable && *is_held == 1 &&
                   *(const uintptr_t *)holder >= PAGE
               ? is_held
               : NULL;
}

const struct language_hooks python_hooks = { attach, before_mapping, global_lock };
