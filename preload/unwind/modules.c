#include "preload/unwind/modules.h"

#include "preload/unwind/loader.h"
#include "preload/unwind/lock.h"
#include "preload/unwind/memory.h"

#include <string.h>

struct module modules[1 << RULE_MODULE_BITS];
_Atomic uint64_t modules_generation = 1;

static atomic_uint count = 1;
static atomic_int unloads; /* The dlclose() calls under way. */
static unwind_module_namer *name_module;
static unwind_supplier *supply;

/* By module. One that is known to be empty has a size of 1. */
static struct supplement supplements[1 << RULE_MODULE_BITS];

static struct {
    struct image image;
    const struct module *module;
    bool may_wait, is_incomplete;
} shown;

static struct segments segments_of(const struct module *module)
{
    return (struct segments){ module->bias, module->headers, module->header_count };
}

static void move_in_image(struct reader *reader, uintptr_t address)
{
    const struct segments *segments = &((struct image *)reader)->segments;
    const ElfW(Phdr) *segment = segment_at(segments, address);
    if (!segment)
        return;
    const ElfW(Phdr) *fixed =
        segment->p_flags & PF_W ? segment_find(segments, PT_GNU_RELRO, address) : segment;
    if (!fixed) { /* A program may protect pages of its own data. */
        memory_move(reader, address);
        return;
    }
    uintptr_t start = segments->bias + fixed->p_vaddr;
    memory_show(reader, page_start(start), page_start(start + fixed->p_memsz + PAGE - 1));
}

static struct supplement find_supplement(void)
{
    const struct module *module = shown.module;
    struct supplement *supplement = &supplements[module - modules];
    if (supply && !supplement->size) {
        shown.is_incomplete = !supply(module->frame_offset + module->bias, shown.may_wait, supplement);
        supplement->size = supplement->size ?: !shown.is_incomplete;
    }
    return *supplement;
}

struct image *module_image(const struct module *module, bool may_wait)
{
    shown.image =
        (struct image){ { .move = move_in_image }, segments_of(module), .supplement = find_supplement };
    shown.module = module;
    shown.may_wait = may_wait;
    shown.is_incomplete = false;
    return &shown.image;
}

bool module_image_was_incomplete(void)
{
    return shown.is_incomplete;
}

static void find_build_id_in(const uint8_t *notes, size_t size, size_t alignment, struct unwind_module *about)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + alignment - 1) & -alignment;
        if (content + note->n_descsz > size)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0) {
            about->build_id = notes + content;
            about->build_id_size = note->n_descsz;
        }
        at = (content + note->n_descsz + alignment - 1) & -alignment;
    }
}

static struct unwind_module describe(const struct module *module)
{
    struct unwind_module about = { .path = module->map->l_name,
                                   .start = module->start,
                                   .is_plugin = module->lifetime != MODULE_PERMANENT };
    struct segments segments = segments_of(module);
    for (const ElfW(Phdr) *header = segments.headers; header < segments.headers + segments.count; header++) {
        uintptr_t notes = segments.bias + header->p_vaddr;
        const ElfW(Phdr) *around = header->p_type == PT_NOTE ? segment_at(&segments, notes) : NULL;
        if (around && header->p_memsz <= around->p_vaddr + around->p_memsz - header->p_vaddr)
            find_build_id_in((const uint8_t *)notes, header->p_memsz, header->p_align == 8 ? 8 : 4, &about);
    }
    return about;
}

static uint64_t identity_of(const struct unwind_module *about)
{
    uint64_t hash = 0;
    for (const char *letter = about->path; *letter; letter++)
        hash = hash * 257 + (uint8_t)*letter;
    for (size_t i = 0; i < about->build_id_size; i++)
        hash = hash * 257 + about->build_id[i];
    return hash;
}

/* A library's first segment begins with its ELF header, and the program headers follow. */
static bool read_opened(struct module *module, const struct dl_find_object *object)
{
    const ElfW(Ehdr) *elf = object->dlfo_map_start;
    *module = (struct module){ .start = (uintptr_t)elf,
                               .end = (uintptr_t)object->dlfo_map_end,
                               .bias = object->dlfo_link_map->l_addr,
                               .map = object->dlfo_link_map };
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > PAGE)
        return false;
    module->headers = (const void *)(module->start + elf->e_phoff);
    module->header_count = elf->e_phnum;
    return true;
}

static bool is_in_place(const struct module *module, uintptr_t address, struct dl_find_object *object)
{
    return loader_find(address, object) == LOADER_FOUND && object->dlfo_link_map == module->map &&
           (uintptr_t)object->dlfo_map_start == module->start &&
           (uintptr_t)object->dlfo_map_end == module->end;
}

bool module_is_current(const struct module *module, uintptr_t address)
{
    struct dl_find_object object;
    if (module->lifetime == MODULE_PERMANENT)
        return true;
    if (module->lifetime == MODULE_GONE || !is_in_place(module, address, &object))
        return false;
    struct module present;
    read_opened(&present, &object);
    struct unwind_module about = describe(&present);
    return identity_of(&about) == module->identity;
}

bool modules_cover(uintptr_t address)
{
    struct dl_find_object object;
    return loader_find(address, &object) != LOADER_NONE;
}

/* Other modules may lie in the gaps of the program and of the loader. */
static bool holds(const struct module *module, uintptr_t address)
{
    struct segments segments = segments_of(module);
    return address >= module->start && address < module->end &&
           (module->lifetime != MODULE_PERMANENT || segment_find(&segments, PT_LOAD, address));
}

const struct module *modules_permanent_at(uintptr_t address)
{
    for (const struct module *module = modules + 1; module < modules + count; module++)
        if (module->lifetime == MODULE_PERMANENT && holds(module, address))
            return module;
    return NULL;
}

const struct module *modules_known_at(uintptr_t address)
{
    for (const struct module *module = modules + 1; module < modules + count; module++)
        if (holds(module, address) && module_is_current(module, address))
            return module;
    return NULL;
}

static const struct module *add(const struct module *new)
{
    struct module *module = modules + 1;
    while (module < modules + count && module->lifetime != MODULE_GONE)
        module++;
    if (module == modules + sizeof modules / sizeof *modules)
        return NULL;
    struct unwind_module about = describe(new);
    *module = *new;
    module->frame_offset = name_module(&about) - module->bias;
    atomic_thread_fence(memory_order_release); /* Outside the lock, it is current once it has its identity. */
    module->identity = identity_of(&about);
    count += module == modules + count;
    return module;
}

void modules_set_namer(unwind_module_namer *namer)
{
    name_module = namer;
}

void unwind_set_supplier(unwind_supplier *supplier)
{
    supply = supplier;
}

void modules_add_permanent(const struct dl_phdr_info *info)
{
    struct module module = { .bias = info->dlpi_addr,
                             .headers = info->dlpi_phdr,
                             .header_count = info->dlpi_phnum,
                             .lifetime = MODULE_PERMANENT };
    struct segments segments = segments_of(&module);
    module.start = page_start(segment_start(&segments, PT_LOAD));
    module.end = segments_end(&segments);
    struct dl_find_object object;
    if (loader_find(module.end - 1, &object) == LOADER_FOUND) {
        module.map = object.dlfo_link_map;
        add(&module);
    }
}

static void forget(struct module *module)
{
    struct supplement *supplement = &supplements[module - modules];
    if (supplement->words)
        syscall(SYS_munmap, supplement->words, supplement->size);
    *supplement = (struct supplement){ 0 };
    rules_forget_module(module - modules);
    module->lifetime = MODULE_GONE;
    modules_generation++;
}

static bool is_for_iconv(const char *path)
{
    for (size_t left = strlen(path); left >= 5; left--, path++)
        if (memcmp(path, "gconv", 5) == 0)
            return true;
    return false;
}

const struct module *modules_find(uintptr_t address)
{
    for (struct module *module = modules + 1; module < modules + count; module++) {
        if (module->lifetime == MODULE_GONE || address < module->start || address >= module->end)
            continue;
        struct segments segments = segments_of(module);
        if (!module_is_current(module, address))
            forget(module);
        else if (module->lifetime != MODULE_PERMANENT || segment_find(&segments, PT_LOAD, address) ||
                 !modules_cover(address))
            return module;
    }
    struct dl_find_object object;
    struct module new;
    if (!name_module || loader_find(address, &object) != LOADER_FOUND)
        return NULL;
    read_opened(&new, &object);
    new.lifetime = is_for_iconv(new.map->l_name) ? MODULE_ICONV : MODULE_DLOPENED;
    return add(&new);
}

static bool is_known(const struct link_map *map)
{
    for (const struct module *module = modules + count - 1; module > modules; module--)
        if (module->map == map && module_is_current(module, (uintptr_t)map->l_ld))
            return true;
    return false;
}

/* Start-up code runs under the loader's lock, so its list holds still. New libraries are at the end, and not
 * all of them have such code. Some of the table is left for those that walks will need. */
static void add_new(void *address)
{
    const struct module *limit = modules + sizeof modules / sizeof *modules / 2;
    const struct module *caller = modules + count < limit ? modules_find((uintptr_t)address) : NULL;
    if (!caller)
        return;
    const struct link_map *map = caller->map;
    while (map->l_next)
        map = map->l_next;
    for (; map && (map == caller->map || !is_known(map)); map = map->l_prev)
        modules_find((uintptr_t)map->l_ld);
}

bool unwind_after_load(uintptr_t address)
{
    return !modules_permanent_at(address) && unwind_lock_run(UNWIND_WAIT, add_new, (void *)address);
}

/* Reads nothing of the module's own, which another thread may be unmapping. */
static bool has_left(const struct module *module)
{
    struct dl_find_object object;
    return module->lifetime != MODULE_GONE && module->lifetime != MODULE_PERMANENT &&
           !is_in_place(module, module->end - 1, &object);
}

bool modules_need_sweep(void)
{
    for (const struct module *module = modules + 1; module < modules + count; module++)
        if (has_left(module))
            return true;
    return false;
}

void modules_sweep(void *unused)
{
    (void)unused;
    for (struct module *module = modules + 1; module < modules + count; module++)
        if (has_left(module))
            forget(module);
}

bool modules_are_unloading(void)
{
    return unloads > 0;
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void unwind_before_unload(void)
{
    unloads++;
    modules_generation++;
    unwind_lock_run(UNWIND_WAIT, do_nothing, NULL); /* Whoever was reading a module's tables has finished. */
}

/* Another thread may already have loaded a library of the same shape in the same place, and only its contents
 * tell. The last dlclose() to finish can read them: the next one waits for the lock. */
static void sweep_after_unload(void *unused)
{
    modules_sweep(unused);
    for (struct module *module = modules + 1; unloads <= 1 && module < modules + count; module++)
        if (module->lifetime == MODULE_DLOPENED && !module_is_current(module, module->start))
            forget(module);
    if (unloads > 0)
        unloads--;
}

void unwind_after_unload(void)
{
    unwind_lock_run(UNWIND_WAIT, sweep_after_unload, NULL);
}

void unwind_after_fork_in_child(void)
{
    if (!_dl_find_object)
        loader_forget_walks();
    if (!unwind_lock_reset())
        tables_retire();
    if (unloads > 0) {
        unloads = 1; /* The threads that were unloading are not here to finish. */
        unwind_after_unload();
    }
}
