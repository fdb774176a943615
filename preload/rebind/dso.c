#include "preload/rebind/dso.h"

#include "common/base/system.h"

#include <dlfcn.h>
#include <string.h>

#ifdef __aarch64__
enum { SLOT_CALL = R_AARCH64_JUMP_SLOT, SLOT_ADDRESS = R_AARCH64_GLOB_DAT, SLOT_DATA = R_AARCH64_ABS64 };
#else
enum { SLOT_CALL = R_X86_64_JUMP_SLOT, SLOT_ADDRESS = R_X86_64_GLOB_DAT, SLOT_DATA = R_X86_64_64 };
#endif

enum { VERSION_HIDDEN = 0x8000 };

static void read_dynamic(struct dso *module, const ElfW(Dyn) * entry)
{
    size_t relative = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the bias, unless the table is read-only. */
        uintptr_t value = entry->d_un.d_val;
        void *place = (void *)(dso_holds(module, value) ? value : value + module->segments.bias);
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
}

bool dso_read(struct dso *module, const struct dl_phdr_info *info)
{
    struct segments segments = { info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum };
    *module = (struct dso){ segments, segment_start(&segments, PT_LOAD), .end = segments_end(&segments) };
    void *dynamic = (void *)segment_start(&segments, PT_DYNAMIC);
    struct dl_find_object relocated;
    if (!dynamic || _dl_find_object(dynamic, &relocated) != 0)
        return false;
    read_dynamic(module, dynamic);
    return module->symbols && module->names && (module->gnu_hash || module->old_hash);
}

static const uint32_t *gnu_buckets(const struct dso *module)
{
    return module->gnu_hash + 4 + module->gnu_hash[2] * sizeof(ElfW(Addr)) / sizeof(uint32_t);
}

/* The end of the chain that a symbol is in. */
static uint32_t gnu_chain_end(const struct dso *module, uint32_t index)
{
    const uint32_t *hashes = gnu_buckets(module) + module->gnu_hash[0];
    while (!(hashes[index - module->gnu_hash[1]] & 1))
        index++;
    return index + 1;
}

struct span {
    uint32_t first, end;
};

/* The symbols that may have this name. The older kind of hash table is rare, and only gives their number. */
static struct span find_candidates(const struct dso *module, const char *name)
{
    if (!module->gnu_hash)
        return (struct span){ 0, module->old_hash[1] };
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    uint32_t first = module->gnu_hash[0] ? gnu_buckets(module)[hash % module->gnu_hash[0]] : 0;
    return (struct span){ first, first ? gnu_chain_end(module, first) : 0 };
}

static const char *function_name(const struct dso *module, uint32_t index)
{
    const ElfW(Sym) *symbol = &module->symbols[index];
    bool is_function = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    return is_function ? module->names + symbol->st_name : "";
}

uintptr_t dso_find(const struct dso *module, const char *name)
{
    uintptr_t found = 0;
    for (struct span span = find_candidates(module, name); span.first < span.end; span.first++)
        if (strcmp(function_name(module, span.first), name) == 0 &&
            !(found && module->versions && module->versions[span.first] & VERSION_HIDDEN))
            found = module->segments.bias + module->symbols[span.first].st_value;
    return found;
}

const char *dso_next_function(const struct dso *module, uint32_t *index)
{
    uint32_t end = module->gnu_hash ? 0 : module->old_hash[1];
    for (uint32_t bucket = module->gnu_hash ? module->gnu_hash[0] : 0; !end && bucket--;)
        if (gnu_buckets(module)[bucket])
            end = gnu_chain_end(module, gnu_buckets(module)[bucket]);
    while (++*index < end)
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
    for (struct span span = find_candidates(module, name); span.first < span.end; span.first++) {
        ElfW(Addr) *value = &module->symbols[span.first].st_value;
        if (module->segments.bias + *value == from && strcmp(function_name(module, span.first), name) == 0)
            __atomic_store_n(value, to - module->segments.bias, __ATOMIC_RELEASE);
    }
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
    if (!relro || opened->bytes)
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
