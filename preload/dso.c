#include "preload/dso.h"

#include "common/base/system.h"

#include <gnu/lib-names.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

#ifdef __aarch64__
enum { SLOT_CALL = R_AARCH64_JUMP_SLOT, SLOT_ADDRESS = R_AARCH64_GLOB_DAT, SLOT_DATA = R_AARCH64_ABS64 };
#else
enum { SLOT_CALL = R_X86_64_JUMP_SLOT, SLOT_ADDRESS = R_X86_64_GLOB_DAT, SLOT_DATA = R_X86_64_64 };
#endif

enum { VERSION_HIDDEN = 0x8000 };

static bool read_dynamic(struct dso *module, const ElfW(Dyn) * entry)
{
    uintptr_t bias = module->segments.bias;
    size_t relative = 0;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the bias to all but DT_VERDEF, unless the table is read-only. */
        uintptr_t value = entry->d_un.d_val;
        void *place = (void *)(dso_holds(module, value) ? value : value + bias);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            module->symbols = place;
            break;
        case DT_STRTAB:
            module->names = place;
            break;
        case DT_VERSYM:
            module->versions = place;
            break;
        case DT_VERDEF:
            module->version_names = (const char *)(value + bias);
            break;
        case DT_GNU_HASH:
            module->gnu_hash = place;
            break;
        case DT_HASH:
            module->old_hash = place;
            break;
        case DT_RELA:
        case DT_JMPREL:
            module->relocations[entry->d_tag == DT_JMPREL].items = place;
            break;
        case DT_RELASZ:
        case DT_PLTRELSZ:
            module->relocations[entry->d_tag == DT_PLTRELSZ].count = value / sizeof(ElfW(Rela));
            break;
        case DT_RELACOUNT:
            relative = value;
        }
    }
    /* Those come first, are most of them, and name nothing. */
    if (relative && relative <= module->relocations[0].count) {
        module->relocations[0].items += relative;
        module->relocations[0].count -= relative;
    }
    return module->symbols && module->names && (module->gnu_hash || module->old_hash);
}

bool dso_read(struct dso *module, const struct dl_phdr_info *info)
{
    struct segments segments = { info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum };
    *module = (struct dso){ segments, segment_start(&segments, PT_LOAD), segments_end(&segments),
                            .path = info->dlpi_name };
    return read_dynamic(module, (void *)segment_start(&segments, PT_DYNAMIC));
}

bool dso_read_symbols(struct dso *module, const struct link_map *map)
{
    /* Its extent is not told, and needs only to be near enough for telling an address from an offset. */
    const uintptr_t reach = UINT32_MAX, dynamic = (uintptr_t)map->l_ld;
    uintptr_t start =
        dynamic - map->l_addr < reach && map->l_addr < dynamic ? map->l_addr : dynamic - MIN(dynamic, reach);
    *module = (struct dso){ { .bias = map->l_addr }, start, dynamic + reach, .path = map->l_name };
    return read_dynamic(module, map->l_ld);
}

bool dso_is_glibc(const struct dso *module)
{
    static const char *const parts[DSO_GLIBC_PARTS] = { LIBC_SO, LIBPTHREAD_SO, LIBDL_SO, LIBRT_SO };
    for (size_t i = 0; i < DSO_GLIBC_PARTS; i++)
        if (strcmp(basename(module->path), parts[i]) == 0)
            return true;
    return false;
}

static const uint32_t *gnu_buckets(const struct dso *module)
{
    return module->gnu_hash + 4 + module->gnu_hash[2] * sizeof(ElfW(Addr)) / sizeof(uint32_t);
}

/* The first of the symbols that may have this name, or 0. */
static uint32_t first_candidate(const struct dso *module, const char *name)
{
    uint32_t hash = module->gnu_hash ? 5381 : 0;
    if (module->gnu_hash) {
        for (; *name; name++)
            hash = hash * 33 + (unsigned char)*name;
        return module->gnu_hash[0] ? gnu_buckets(module)[hash % module->gnu_hash[0]] : 0;
    }
    for (; *name; name++) {
        hash = hash * 16 + (unsigned char)*name;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0xfffffff;
    }
    return module->old_hash[0] ? module->old_hash[2 + hash % module->old_hash[0]] : 0;
}

static uint32_t next_candidate(const struct dso *module, uint32_t index)
{
    if (!module->gnu_hash)
        return module->old_hash[2 + module->old_hash[0] + index];
    const uint32_t *hashes = gnu_buckets(module) + module->gnu_hash[0];
    return hashes[index - module->gnu_hash[1]] & 1 ? 0 : index + 1;
}

static const char *function_name(const struct dso *module, uint32_t index)
{
    const ElfW(Sym) *symbol = &module->symbols[index];
    bool is_function = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    return is_function ? module->names + symbol->st_name : "";
}

static const char *version_name(const struct dso *module, ElfW(Half) number)
{
    for (const char *at = module->version_names; at;) {
        const ElfW(Verdef) *version = (const void *)at;
        if (version->vd_ndx == number)
            return module->names + ((const ElfW(Verdaux) *)(at + version->vd_aux))->vda_name;
        at = version->vd_next ? at + version->vd_next : NULL;
    }
    return "";
}

/* A definition with no version stands for all. Without a `version`, one that is not the default serves only
 * if `may_be_hidden`. */
static const ElfW(Sym) *
    find_symbol(const struct dso *module, const char *name, const char *version, bool may_be_hidden)
{
    const ElfW(Sym) *found = NULL;
    for (uint32_t index = first_candidate(module, name); index; index = next_candidate(module, index)) {
        const ElfW(Sym) *symbol = &module->symbols[index];
        if (symbol->st_shndx == SHN_UNDEF || strcmp(module->names + symbol->st_name, name) != 0)
            continue;
        ElfW(Half) number = module->versions ? module->versions[index] : VER_NDX_GLOBAL;
        if (version && number > VER_NDX_GLOBAL
                ? strcmp(version_name(module, number & ~VERSION_HIDDEN), version) == 0
                : !(number & VERSION_HIDDEN))
            return symbol;
        found = may_be_hidden ? symbol : NULL;
    }
    return found;
}

uintptr_t dso_find(const struct dso *module, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(module, name, NULL, true);
    return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? module->segments.bias + symbol->st_value
                                                                : 0;
}

uintptr_t dso_find_any(const struct dso *module, const char *name, size_t *size)
{
    const ElfW(Sym) *symbol = find_symbol(module, name, NULL, true);
    *size = symbol ? symbol->st_size : 0;
    return symbol ? module->segments.bias + symbol->st_value : 0;
}

uintptr_t dso_resolve(const struct dso *module, const char *name, const char *version)
{
    const ElfW(Sym) *symbol = find_symbol(module, name, version, !version && !dso_is_glibc(module));
    uintptr_t address = symbol ? module->segments.bias + symbol->st_value : 0;
    bool is_chooser = symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    return is_chooser ? ((uintptr_t(*)(unsigned long))address)(getauxval(AT_HWCAP)) : address;
}

static uint32_t count_symbols(const struct dso *module)
{
    uint32_t end = module->gnu_hash ? 0 : module->old_hash[1];
    for (uint32_t bucket = module->gnu_hash ? module->gnu_hash[0] : 0; !end && bucket--;)
        for (uint32_t last = gnu_buckets(module)[bucket]; last; last = next_candidate(module, last))
            end = last + 1;
    return end;
}

const char *dso_next_function(const struct dso *module, uint32_t *index)
{
    for (uint32_t end = count_symbols(module); ++*index < end;)
        if (*function_name(module, *index))
            return function_name(module, *index);
    return NULL;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)getpagesize();
}

/* The whole segment, so that the process has no more mappings than before. */
bool dso_unlock_symbols(const struct dso *module, bool unlocked)
{
    const ElfW(Phdr) *segment = segment_find(&module->segments, PT_LOAD, (uintptr_t)module->symbols);
    if (!segment || segment->p_flags & PF_W)
        return segment && !segment_find(&module->segments, PT_GNU_RELRO, (uintptr_t)module->symbols);
    uintptr_t start = module->segments.bias + segment->p_vaddr;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) | (unlocked ? PROT_WRITE : 0);
    return syscall(SYS_mprotect, page_of(start), start + segment->p_memsz - page_of(start), protection) == 0;
}

void dso_redefine(const struct dso *module, const char *name, uintptr_t from, uintptr_t to)
{
    for (uint32_t index = first_candidate(module, name); index; index = next_candidate(module, index)) {
        ElfW(Addr) *value = &module->symbols[index].st_value;
        if (module->segments.bias + *value == from && strcmp(function_name(module, index), name) == 0)
            __atomic_store_n(value, to - module->segments.bias, __ATOMIC_RELEASE);
    }
}

void dso_undefine_all(const struct dso *module)
{
    for (uint32_t index = count_symbols(module); index--;)
        module->symbols[index].st_value = 0;
}

/* The pages that the loader has made read-only after relocating them. */
struct sealed {
    uintptr_t start, bytes;
};

static bool make_writable(const struct dso *module, uintptr_t address, struct sealed *opened)
{
    const ElfW(Phdr) *segment = segment_find(&module->segments, PT_LOAD, address);
    if (!segment || !(segment->p_flags & PF_W))
        return false;
    const ElfW(Phdr) *relro = segment_find(&module->segments, PT_GNU_RELRO, address);
    if (!relro || module->is_unsealed || opened->bytes)
        return true;
    uintptr_t start = module->segments.bias + relro->p_vaddr;
    struct sealed pages = { page_of(start), page_of(start + relro->p_memsz) - page_of(start) };
    if (syscall(SYS_mprotect, pages.start, pages.bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    *opened = pages;
    return true;
}

void dso_rewrite_got(const struct dso *module, uintptr_t (*choose)(struct got_entry))
{
    struct sealed opened = { 0 };
    for (int table = 0; table < 2; table++)
        for (size_t i = 0; i < module->relocations[table].count; i++) {
            const ElfW(Rela) *relocation = &module->relocations[table].items[i];
            uint32_t type = ELF64_R_TYPE(relocation->r_info);
            uintptr_t *place = (uintptr_t *)(module->segments.bias + relocation->r_offset);
            if ((type != SLOT_CALL && type != SLOT_ADDRESS && type != SLOT_DATA) ||
                (uintptr_t)place % sizeof *place)
                continue;
            struct got_entry slot = { module->names +
                                          module->symbols[ELF64_R_SYM(relocation->r_info)].st_name,
                                      *place, type == SLOT_CALL };
            uintptr_t chosen = choose(slot);
            if (chosen != slot.value && make_writable(module, (uintptr_t)place, &opened))
                __atomic_store_n(place, chosen, __ATOMIC_RELEASE);
        }
    if (opened.bytes)
        syscall(SYS_mprotect, opened.start, opened.bytes, PROT_READ);
}
