#include "collector/sources/blocked/tables.h"

#include "collector/sources/blocked/arch.h"
#include "collector/store/modules.h"
#include "common/base/array.h"
#include "common/base/idmap.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REGISTER_COUNT = 32, INDEX_HEADER_BYTES = 12, RECORD_BYTES = 16 };

struct tables {
    Elf *elf; /* Read and not mapped, because the file may be cut short at any moment. */
    int fd;
    Dwarf_CFI *cfi;
    bool is_read;
    const int32_t *index; /* Of .eh_frame_hdr: pairs, of which the first is a function's start. */
    size_t index_count;
    uint64_t index_address;
    struct idmap rule_ids;
    ARRAY(struct rule) rules;
};

static ARRAY(struct tables *) by_module;

struct tables *tables_of(uint32_t module)
{
    array_extend(&by_module, module + 1);
    if (!by_module.items[module])
        by_module.items[module] = xcalloc(1, sizeof(struct tables));
    return by_module.items[module];
}

uint32_t tables_identify(int fd, const char *path)
{
    elf_version(EV_CURRENT);
    struct stat status;
    Elf *elf = fstat(fd, &status) == 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    uint32_t module = 0;
    if (elf_kind(elf) == ELF_K_ELF) {
        const void *id = "";
        ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
        struct symbol_module identity = {
            SYMBOL_ELF, path, id, size > 0 && size <= UINT8_MAX ? size : 0, 0, 0
        };
        if (!identity.build_id_size) {
            identity.file_size = status.st_size;
            identity.modified_ns = status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec;
        }
        module = module_of_file(&identity, fd);
    }
    if (module && !tables_of(module)->elf) {
        tables_of(module)->elf = elf;
        tables_of(module)->fd = fd;
    } else {
        elf_end(elf);
        close(fd);
    }
    return module;
}

void tables_close(uint32_t module)
{
    struct tables *tables = module < by_module.count ? by_module.items[module] : NULL;
    if (!tables || !tables->elf)
        return;
    dwarf_cfi_end(tables->cfi);
    elf_end(tables->elf);
    close(tables->fd);
    idmap_free(&tables->rule_ids);
    array_free(&tables->rules);
    *tables = (struct tables){ 0 };
}

bool tables_address(const struct tables *tables, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    uint64_t page = sysconf(_SC_PAGESIZE);
    for (int i = 0; gelf_getphdr(tables->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && offset >= (segment.p_offset & -page) &&
            offset < segment.p_offset + segment.p_filesz) {
            *address = segment.p_vaddr - segment.p_offset + offset;
            return true;
        }
    return false;
}

/* libdw does not tell where a function starts. */
static void read_index(struct tables *tables)
{
    static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(tables->elf, i, &segment); i++) {
        const Elf_Data *data =
            segment.p_type == PT_GNU_EH_FRAME
                ? elf_getdata_rawchunk(tables->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_WORD)
                : NULL;
        if (data && data->d_size >= INDEX_HEADER_BYTES && memcmp(data->d_buf, usual, sizeof usual) == 0) {
            tables->index = (const int32_t *)data->d_buf + INDEX_HEADER_BYTES / 4;
            tables->index_count = (data->d_size - INDEX_HEADER_BYTES) / 8;
            tables->index_address = segment.p_vaddr;
        }
    }
}

static void find_function(const struct tables *tables, uint64_t address, struct rule *rule)
{
    size_t low = 0, high = tables->index_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tables->index_address + tables->index[2 * middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return;
    rule->start = tables->index_address + tables->index[2 * (low - 1)];
    rule->length =
        (low < tables->index_count ? tables->index_address + tables->index[2 * low] : address + 16) -
        rule->start;
}

static struct origin from_register(uint64_t number, uint64_t offset)
{
    return (struct origin){ number == ARCH_SP   ? FROM_SP
                            : number == ARCH_FP ? FROM_FP
                                                : FROM_ELSEWHERE,
                            false, (int32_t)offset };
}

/* Enough for ordinary, realigned and signal frames. */
static struct origin evaluate(const Dwarf_Op *operations, size_t count, bool is_loaded)
{
    struct origin origin = { .base = FROM_ELSEWHERE };
    for (const Dwarf_Op *op = operations; op < operations + count; op++) {
        if (op->atom == DW_OP_call_frame_cfa)
            origin = (struct origin){ .base = FROM_CFA };
        else if (op->atom == DW_OP_bregx)
            origin = from_register(op->number, op->number2);
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            origin = from_register(op->atom - DW_OP_breg0, op->number);
        else if (op->atom == DW_OP_plus_uconst && !origin.is_loaded)
            origin.offset = (int32_t)(origin.offset + op->number);
        else if (op->atom == DW_OP_deref && !is_loaded)
            origin.is_loaded = true;
        else if (op->atom == DW_OP_stack_value)
            is_loaded = false;
        else
            return (struct origin){ .base = FROM_ELSEWHERE };
    }
    origin.is_loaded |= is_loaded;
    return origin;
}

static struct origin origin_of(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return (struct origin){ .base = FROM_ELSEWHERE };
    return count ? evaluate(operations, count, true)
                 : (struct origin){ .base = operations ? FROM_NOWHERE : FROM_SAME };
}

static struct rule read_rule(const struct tables *tables, uint64_t address)
{
    struct rule rule = { 0 };
    Dwarf_Frame *frame;
    Dwarf_Op *operations;
    size_t count;
    if (!tables->cfi || dwarf_cfi_addrframe(tables->cfi, address, &frame) != 0)
        return rule;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
    rule.is_known = dwarf_frame_cfa(frame, &operations, &count) == 0;
    if (rule.is_known) {
        rule.cfa = evaluate(operations, count, false);
        rule.pc = origin_of(frame, return_register);
        rule.fp = origin_of(frame, ARCH_FP);
        find_function(tables, address, &rule);
    }
    for (int number = 0; rule.cfa.base == FROM_FP && number < REGISTER_COUNT; number++) {
        struct origin origin = origin_of(frame, number);
        if (origin.base == FROM_CFA && -(int64_t)origin.offset - RECORD_BYTES > rule.saved_bytes)
            rule.saved_bytes = -(int64_t)origin.offset - RECORD_BYTES;
    }
    free(frame);
    return rule;
}

struct rule tables_rule(struct tables *tables, uint64_t address)
{
    if (!tables->elf)
        return (struct rule){ 0 };
    if (!tables->is_read) {
        tables->is_read = true;
        tables->cfi = dwarf_getcfi_elf(tables->elf);
        read_index(tables);
    }
    uint32_t *id = idmap_at(&tables->rule_ids, 0, address);
    if (!*id) {
        array_push(&tables->rules, read_rule(tables, address));
        *id = tables->rules.count;
    }
    return tables->rules.items[*id - 1];
}
