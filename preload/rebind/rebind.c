#include "preload/rebind/rebind.h"

#include "preload/dso.h"
#include "preload/next.h"
#include "preload/rebind/entries.h"
#include "preload/rebind/trampolines.h"
#include "preload/state.h"
#include "preload/unwind/loader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_ALLOCATORS = 16, MAX_CHANGES = 384, FILTER_BITS = 4096 };

/* These are changed only inside dl_iterate_phdr(), which holds a lock. */
static struct dso ours, glibc[DSO_GLIBC_PARTS];
static size_t glibc_count;
static bool is_prepared, follows_allocators, has_begun;
static bool has_interposer; /* Between us and libc, an unknown library defines a function that we hook. */
static unsigned long long loads_seen;

/* A library is in the list before it is relocated. _dl_find_object() knows it only afterwards. Without that,
 * those are ready that were there when start-up code last ran. */
static unsigned long long loads_ready = ULLONG_MAX;
static size_t ready_count;

static uintptr_t next_malloc; /* Before it was guarded. */

static struct {
    _Atomic uintptr_t start, end;
} allocators[MAX_ALLOCATORS];

/* The definitions of one module that have just been changed. */
static struct {
    const struct dso *definer;
    bool is_allocator;
    size_t count;
    uint8_t filter[FILTER_BITS / 8]; /* By `from`. */
    struct change {
        const char *prefix, *stem;
        uintptr_t from, to;
    } items[MAX_CHANGES];
} changes;

struct iteration {
    bool (*function)(const struct dso *, void *);
    void *context;
    size_t first, index;
};

static int iterate(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct iteration *iteration = argument;
    struct dso module;
    if (iteration->index++ < iteration->first)
        return 0;
    struct dl_find_object relocated;
    if (iteration->index > ready_count || !dso_read(&module, info) ||
        (_dl_find_object && loader_find((uintptr_t)module.names, &relocated) != LOADER_FOUND))
        return 0;
    return iteration->function(&module, iteration->context);
}

/* In the order of loading, until `function` returns true. */
static void each_module(size_t skip, bool (*function)(const struct dso *, void *), void *context)
{
    dl_iterate_phdr(iterate, &(struct iteration){ function, context, skip, 0 });
}

struct search {
    const char *name;
    bool has_started;
    uintptr_t found; /* The module's start. */
};

static bool search_module(const struct dso *module, void *argument)
{
    struct search *search = argument;
    if (search->has_started && dso_find(module, search->name))
        search->found = module->start;
    search->has_started |= module->start == ours.start;
    return search->found;
}

static bool is_first_to_define(const struct dso *module, const char *name)
{
    struct search search = { name, true, 0 };
    each_module(0, search_module, &search);
    return search.found == module->start;
}

/* Whether our hook of this name ends up in this module. */
static bool is_next_to_define(const struct dso *module, const char *name)
{
    struct search search = { name, false, 0 };
    each_module(0, search_module, &search);
    return search.found == module->start;
}

/* A bit for each of entry_prefixes whose signature it has. */
static unsigned find_signatures(const struct dso *module)
{
    unsigned found = 0;
    for (const struct entry_prefix *prefix = entry_prefixes; prefix->families; prefix++)
        if (*prefix->signature && dso_find(module, prefix->signature))
            found |= 1U << (prefix - entry_prefixes);
    return found;
}

static bool find_ours_and_glibc(const struct dso *module, void *unused)
{
    (void)unused;
    if (dso_holds(module, (uintptr_t)&ours) && !glibc_count) /* Otherwise we hook nothing. */
        ours = *module;
    if (dso_is_glibc(module) && glibc_count < DSO_GLIBC_PARTS)
        glibc[glibc_count++] = *module;
    return false;
}

static bool is_in_glibc(const char *name)
{
    for (size_t i = 0; i < glibc_count; i++)
        if (dso_find(&glibc[i], name))
            return true;
    return false;
}

/* Such a library may get libc's functions from dlsym() at any time, and must not get a hook that calls it. */
static bool find_interposer(const struct dso *module, void *is_after_ours)
{
    if (dso_is_glibc(module))
        return dso_find(module, "malloc");
    const char *name;
    if (*(bool *)is_after_ours && !find_signatures(module))
        for (uint32_t index = 0; !has_interposer && (name = dso_next_function(&ours, &index));)
            has_interposer = dso_find(module, name) && is_in_glibc(name);
    *(bool *)is_after_ours |= module->start == ours.start;
    return has_interposer;
}

static uint8_t *filter_byte(uintptr_t address, uint8_t *bit)
{
    *bit = 1 << (address >> 4 & 7);
    return &changes.filter[(address >> 7) % sizeof changes.filter];
}

static void redefine(const char *name, struct change change)
{
    if (!change.to || changes.count == MAX_CHANGES)
        return;
    dso_redefine(changes.definer, name, change.from, change.to);
    changes.items[changes.count++] = change;
    uint8_t bit, *byte = filter_byte(change.from, &bit);
    *byte |= bit;
}

/* 0 if there is none, or it has been changed already. */
static uintptr_t find_unchanged(const struct dso *module, const char *name)
{
    uintptr_t address = dso_find(module, name);
    return dso_holds(module, address) ? address : 0;
}

/* Where our exported hook would call this very function, it serves. */
static void redefine_as_hooks(const struct dso *module)
{
    const char *name;
    for (uint32_t index = 0; !has_interposer && (name = dso_next_function(&ours, &index));) {
        uintptr_t real = find_unchanged(module, name);
        if (real && is_in_glibc(name) && is_next_to_define(module, name))
            redefine(name, (struct change){ "", name, real, dso_find(&ours, name) });
    }
}

static void redefine_as_trampolines(const struct dso *module, unsigned signatures)
{
    for (const struct entry_prefix *prefix = entry_prefixes; prefix->families; prefix++) {
        if (*prefix->signature && !(signatures >> (prefix - entry_prefixes) & 1))
            continue;
        for (const struct entry *entry = entries; entry->families; entry++) {
            if (!(entry->families & prefix->families))
                continue;
            char name[sizeof prefix->text + sizeof entry->stem];
            stpcpy(stpcpy(name, prefix->text), entry->stem);
            uintptr_t real = find_unchanged(module, name);
            uintptr_t helper = entry->kind == ENTRY_DESTROYS ? dso_find(module, ENTRY_VISITOR) : 0;
            if (real)
                redefine(name, (struct change){ prefix->text, entry->stem, real,
                                                trampoline_open(real, entry, prefix->shift, helper) });
        }
    }
}

static bool is_named(const struct change *change, const char *name)
{
    size_t length = strlen(change->prefix);
    return strncmp(name, change->prefix, length) == 0 && strcmp(name + length, change->stem) == 0;
}

/* An allocator calls its own functions through slots too. Those stay direct, or are bound now to be so: a
 * call that sampling has passed over must not get a second chance. */
static uintptr_t choose_for_allocator(struct got_entry slot)
{
    if (slot.is_call && dso_holds(changes.definer, slot.value))
        for (const struct change *change = changes.items; change < changes.items + changes.count; change++)
            if (is_named(change, slot.name) && is_first_to_define(changes.definer, slot.name))
                return change->from;
    return slot.value;
}

static uintptr_t choose_for_client(struct got_entry slot)
{
    uint8_t bit, *byte = filter_byte(slot.value, &bit);
    if (dso_holds(changes.definer, slot.value) && *byte & bit)
        for (const struct change *change = changes.items; change < changes.items + changes.count; change++)
            if (change->from == slot.value && is_named(change, slot.name))
                return change->to;
    return slot.value;
}

static bool rewrite_slots(const struct dso *module, void *unused)
{
    (void)unused;
    if (module->start == changes.definer->start && changes.is_allocator)
        dso_rewrite_got(module, choose_for_allocator);
    else if (module->start != ours.start)
        dso_rewrite_got(module, choose_for_client);
    return false;
}

static void remember_allocator(const struct dso *module)
{
    for (int i = 0; i < MAX_ALLOCATORS && !rebind_is_allocator((void *)module->start); i++)
        if (!allocators[i].end) {
            allocators[i].start = module->start;
            allocators[i].end = module->end;
        }
}

static uintptr_t guard(uintptr_t real)
{
    uintptr_t guarded = trampoline_open(real, &entry_guard, 0, 0);
    return guarded ? guarded : real;
}

/* An unknown malloc() may be a layer over functions that are now hooked too. */
static void guard_next(void)
{
#define GUARD(name) next.name = (__typeof__(next.name))guard((uintptr_t)next.name)
    GUARD(malloc);
    GUARD(free);
    GUARD(calloc);
    GUARD(realloc);
    GUARD(posix_memalign);
    GUARD(aligned_alloc);
    GUARD(memalign);
    GUARD(valloc);
    GUARD(pvalloc);
}

static bool rebind_module(const struct dso *module, void *unused)
{
    (void)unused;
    bool is_libc = dso_is_glibc(module), is_next = dso_holds(module, next_malloc);
    unsigned signatures = follows_allocators && !is_libc ? find_signatures(module) : 0;
    if (!is_libc && !signatures && !(follows_allocators && is_next))
        return false;
    if (!is_libc && !signatures && next_malloc == (uintptr_t)next.malloc)
        guard_next();
    /* A library that merely has an allocator built in is also a user of it. */
    bool is_allocator = !is_libc && dso_find(module, "malloc");
    /* What glibc maps for threads passes our hooks only before 2.26, and is never the program's own. */
    if (is_allocator || (is_libc && dso_find(module, "pthread_create") && !dso_find(module, "malloc")))
        remember_allocator(module);
    if (!dso_unlock_symbols(module, true))
        return false;
    memset(&changes, 0, offsetof(__typeof__(changes), items));
    changes.definer = module;
    changes.is_allocator = is_allocator;
    redefine_as_hooks(module);
    if (follows_allocators)
        redefine_as_trampolines(module, signatures);
    dso_unlock_symbols(module, false);
    if (changes.count)
        each_module(0, rewrite_slots, NULL);
    changes.definer = NULL;
    if (next.is_malloc_hidden && is_allocator && is_first_to_define(module, "malloc"))
        next.is_malloc_hidden = false;
    return false;
}

/* The program itself, which is first, is left out: its calls to its own functions pass no slot. */
static void rebind_last(unsigned long long loads)
{
    if (!has_begun) {
        has_begun = true;
        loads = ULLONG_MAX;
        next_malloc = (uintptr_t)next.malloc;
        each_module(0, find_ours_and_glibc, NULL);
        if (ours.start)
            each_module(0, find_interposer, &(bool){ false });
    } else if (!follows_allocators) {
        return;
    }
    if (ours.start)
        each_module(loads < ready_count ? ready_count - loads : 1, rebind_module, NULL);
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(size_t *)count;
    return 0;
}

static void count_ready(const struct dl_phdr_info *first)
{
    size_t count = 0;
    dl_iterate_phdr(count_module, &count);
    loads_ready = is_single_threaded() ? first->dlpi_adds : MIN(loads_ready, first->dlpi_adds);
    ready_count = _dl_find_object ? count : count - MIN(first->dlpi_adds - loads_ready, count);
}

static int prepare(struct dl_phdr_info *info, size_t size, void *modes)
{
    (void)size;
    if (!is_prepared)
        loads_seen = info->dlpi_adds;
    is_prepared = true;
    if (*(uint32_t *)modes & MODE_ALLOCATIONS && !follows_allocators) {
        follows_allocators = true;
        count_ready(info);
        rebind_last(ULLONG_MAX);
    }
    return 1;
}

static int rebind_new_modules(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    loads_ready = info->dlpi_adds;
    if (is_prepared && info->dlpi_adds != loads_seen && (follows_allocators || !has_begun)) {
        count_ready(info);
        rebind_last(info->dlpi_adds - loads_seen);
        loads_seen = info->dlpi_adds;
    }
    return 1;
}

static void run_locked(int (*work)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    dl_iterate_phdr(work, argument);
    inside_leave(before);
    errno = saved_errno;
}

void rebind_prepare(uint32_t modes)
{
    if (session.arena && !session.is_confined)
        run_locked(prepare, &modes);
}

void rebind_after_load(void)
{
    if (!session.is_confined && (session.arena || !is_prepared))
        run_locked(rebind_new_modules, NULL);
}

static bool is_gone(uintptr_t address)
{
    struct dl_find_object module;
    return loader_find(address, &module) == LOADER_NONE;
}

/* Takes no lock: a dlclose() that unloads nothing does not take that one either. */
void rebind_after_unload(void)
{
    for (int i = 0; i < MAX_ALLOCATORS; i++) {
        uintptr_t end = allocators[i].end;
        if (end && is_gone(end - 1))
            atomic_compare_exchange_strong(&allocators[i].end, &end, 0);
    }
    trampolines_close(is_gone);
}

bool rebind_is_allocator(const void *code)
{
    for (int i = 0; i < MAX_ALLOCATORS; i++)
        if ((uintptr_t)code < allocators[i].end && (uintptr_t)code >= allocators[i].start)
            return true;
    return false;
}
