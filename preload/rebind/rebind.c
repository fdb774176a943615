#include "preload/rebind/rebind.h"

#include "preload/next.h"
#include "preload/rebind/dso.h"
#include "preload/rebind/entries.h"
#include "preload/rebind/trampolines.h"
#include "preload/state.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

enum { MAX_ALLOCATORS = 16, MAX_CHANGES = 384, FILTER_BITS = 4096 };

/* These are changed only inside dl_iterate_phdr(), which holds a lock. */
static struct dso ours, libc;
static bool is_prepared, follows_allocators, has_begun;
static bool has_interposer; /* Between us and libc, an unknown library defines a function that we hook. */
static unsigned long long loads_seen;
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
    size_t skip;
};

static int iterate(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct iteration *iteration = argument;
    struct dso module;
    if (iteration->skip) {
        iteration->skip--;
        return 0;
    }
    return dso_read(&module, info) && iteration->function(&module, iteration->context);
}

/* In the order of loading, until `function` returns true. */
static void each_module(size_t skip, bool (*function)(const struct dso *, void *), void *context)
{
    dl_iterate_phdr(iterate, &(struct iteration){ function, context, skip });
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

static bool find_ours_and_libc(const struct dso *module, void *unused)
{
    (void)unused;
    if (dso_holds(module, (uintptr_t)&ours))
        ours = *module;
    if (dso_holds(module, (uintptr_t)gnu_get_libc_version()))
        libc = *module;
    return libc.start;
}

/* Such a library may get libc's functions from dlsym() at any time, and must not get a hook that calls it. */
static bool find_interposer(const struct dso *module, void *is_after_ours)
{
    if (module->start == libc.start)
        return true;
    const char *name;
    if (*(bool *)is_after_ours && !find_signatures(module))
        for (uint32_t index = 0; !has_interposer && (name = dso_next_function(&ours, &index));)
            has_interposer = dso_find(module, name) && dso_find(&libc, name);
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
        if (real && dso_find(&libc, name) && is_next_to_define(module, name))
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
    bool is_libc = module->start == libc.start, is_next = dso_holds(module, next_malloc);
    unsigned signatures = follows_allocators && !is_libc ? find_signatures(module) : 0;
    if (!is_libc && !signatures && !(follows_allocators && is_next))
        return false;
    if (!is_libc && !signatures && next_malloc == (uintptr_t)next.malloc)
        guard_next();
    /* A library that merely has an allocator built in is also a user of it. */
    bool is_allocator = !is_libc && dso_find(module, "malloc");
    if (is_allocator)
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

static int count_module(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info;
    (void)size;
    ++*(size_t *)count;
    return 0;
}

/* The program itself, which is first, is left out: its calls to its own functions pass no slot. */
static void rebind_last(unsigned long long loads)
{
    if (!has_begun) {
        has_begun = true;
        loads = ULLONG_MAX;
        next_malloc = (uintptr_t)next.malloc;
        each_module(0, find_ours_and_libc, NULL);
        if (ours.start && libc.start)
            each_module(0, find_interposer, &(bool){ false });
    } else if (!follows_allocators) {
        return;
    }
    size_t count = 0;
    dl_iterate_phdr(count_module, &count);
    if (ours.start && libc.start) /* Otherwise we come after libc, and hook nothing. */
        each_module(loads < count ? count - loads : 1, rebind_module, NULL);
}

static int prepare(struct dl_phdr_info *info, size_t size, void *modes)
{
    (void)size;
    if (!is_prepared)
        loads_seen = info->dlpi_adds;
    is_prepared = true;
    if (*(uint32_t *)modes & MODE_ALLOCATIONS && !follows_allocators) {
        follows_allocators = true;
        rebind_last(ULLONG_MAX);
    }
    return 1;
}

static int rebind_new_modules(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (info->dlpi_adds != loads_seen)
        rebind_last(info->dlpi_adds - loads_seen);
    loads_seen = info->dlpi_adds;
    return 1;
}

static void run_locked(int (*work)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    if (!session.arena || session.is_confined)
        return;
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    dl_iterate_phdr(work, argument);
    inside_leave(before);
    errno = saved_errno;
}

void rebind_prepare(uint32_t modes)
{
    run_locked(prepare, &modes);
}

void rebind_after_load(void)
{
    if (is_prepared && (follows_allocators || !has_begun))
        run_locked(rebind_new_modules, NULL);
}

static bool is_gone(uintptr_t address)
{
    struct dl_find_object module;
    return _dl_find_object((void *)address, &module) != 0;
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
