#include "collector/outside/index.h"

#include "collector/store/modules.h"
#include "common/base/array.h"

#include <elfutils/libdw.h>
#include <gelf.h>

struct entry {
    int32_t code, table; /* From the index's own address. */
};

typedef ARRAY(struct entry) entries;

enum { HEAD_WORDS = 3 };

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->code, ((const struct entry *)b)->code);
}

/* Compilers give a function's start as four bytes, from where those are. */
static void add_entries(entries *all, Elf *elf, Elf_Data *data, uint64_t distance)
{
    const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(identity, data, true, at, &next, &entry) == 0; at = next) {
        int32_t start[2]; /* And its length. */
        if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof start)
            continue;
        memcpy(start, entry.fde.start, sizeof start);
        if (start[1])
            array_push(all,
                       (struct entry){
                           (int32_t)(distance + (entry.fde.start - (const uint8_t *)data->d_buf) + start[0]),
                           (int32_t)(distance + at) });
    }
}

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

bool module_is_go(uint32_t module)
{
    Elf *elf = elf_begin(module_get(module)->fd, ELF_C_READ, NULL);
    bool is_go = find_section(elf, ".go.buildinfo", &(GElf_Shdr){ 0 });
    elf_end(elf);
    return is_go;
}

static struct bytes make_index(int fd, uint64_t address)
{
    entries all = { 0 };
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Shdr header = { 0 };
    Elf_Data *data = elf_getdata(find_section(elf, ".eh_frame", &header), NULL);
    if (data && data->d_buf)
        add_entries(&all, elf, data, header.sh_addr - address);
    elf_end(elf);
    if (!all.count)
        return (struct bytes){ 0 };
    array_sort(&all, compare_entries);
    /* Version 1, then the encodings that linkers use. The rest is read in whole words. */
    uint32_t head[HEAD_WORDS] = { 0x3b031b01, 0, all.count };
    size_t size = all.count * sizeof *all.items;
    char *index = xmemdup(head, sizeof head, 2 * sizeof head + size);
    memcpy(index + sizeof head, all.items, size);
    array_free(&all);
    return (struct bytes){ index, 2 * sizeof head + size };
}

struct bytes index_of_module(uint32_t module, uint64_t address)
{
    static ARRAY(struct bytes) indexes;
    array_extend(&indexes, module + 1);
    if (!indexes.items[module].size)
        indexes.items[module] = make_index(module_get(module)->fd, address);
    return indexes.items[module];
}
