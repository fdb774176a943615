/* The layouts are those of runtime/symtab.go and runtime/runtime2.go. */
#include "common/unwind/pclntab.h"

/* Words of `moduledata`. It starts with a pointer to the table's header, and a slice for each part. */
enum { MODULE_SLICES = 6, MODULE_TEXT = 22, MODULE_TREES_FIRST = 38, MODULE_TREES_LAST = 47 };

/* These give 0 for what cannot be read. */
static uintptr_t word_at(struct image *image, uintptr_t address)
{
    uintptr_t word;
    return reader_word(&image->reader, address, &word) ? word : 0;
}

static uint8_t byte_at(struct image *image, uintptr_t address)
{
    return word_at(image, address & -WORD) >> address % WORD * 8;
}

static uint32_t number_at(struct image *image, uintptr_t address)
{
    return word_at(image, address & -WORD) >> address % WORD * 8;
}

/* lld leaves a pointer in a file 0, and its value in a sorted relocation. */
static uintptr_t addend_for(struct image *image, uintptr_t address)
{
    uintptr_t bias = image->segments.bias, first = 0, count = 0;
    uintptr_t entry = segment_start(&image->segments, PT_DYNAMIC);
    for (uintptr_t tag; entry && (tag = word_at(image, entry)); entry += sizeof(ElfW(Dyn))) {
        first = tag == DT_RELA ? bias + word_at(image, entry + WORD) : first;
        count = tag == DT_RELACOUNT ? word_at(image, entry + WORD) : count;
    }
    ElfW(Rela) found;
    for (; count > 1; count -= count / 2)
        if (word_at(image, first + count / 2 * sizeof found) <= address - bias)
            first += count / 2 * sizeof found;
    return count && reader_copy(&image->reader, first, &found, sizeof found) &&
                   found.r_offset == address - bias
               ? found.r_addend
               : 0;
}

static uintptr_t pointer_at(const struct pclntab *table, uintptr_t address)
{
    uintptr_t pointer = word_at(table->image, address) ?: addend_for(table->image, address);
    return pointer ? pointer + table->shift : 0;
}

static bool read_header(struct pclntab *table)
{
    static const uint32_t magics[] = {
        [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1
    };
    struct {
        uint32_t magic;
        uint16_t zero;
        uint8_t code_step, pointer_size;
        uint64_t function_count, file_count, offsets[6];
    } header;
    uintptr_t start = pointer_at(table, table->module);
    if (!reader_copy(&table->image->reader, start, &header, sizeof header) || header.zero ||
        header.pointer_size != WORD || header.function_count > INT32_MAX)
        return false;
    for (table->version = GO_1_16; magics[table->version] != header.magic; table->version++)
        if (table->version == GO_1_20)
            return false;
    const uint64_t *offsets = header.offsets + (table->version >= GO_1_18);
    table->names = start + offsets[0];
    table->units = start + offsets[1];
    table->files = start + offsets[2];
    table->values = start + offsets[3];
    table->functions = start + offsets[4];
    table->names_size = offsets[1] - offsets[0];
    table->function_count = header.function_count;
    table->code_step = header.code_step;
    table->text = pointer_at(table, table->module + (uintptr_t)MODULE_TEXT * WORD);
    return pointer_at(table, table->module + WORD) == table->names;
}

/* Each slice is as long as its capacity. */
static bool has_slices(struct image *image, uintptr_t module)
{
    for (uintptr_t slice = 0; slice < MODULE_SLICES; slice++) {
        uintptr_t slot = module + (3 * slice + 2) * WORD, length = word_at(image, slot);
        if (!length || length > UINT32_MAX || length != word_at(image, slot + WORD))
            return false;
    }
    return true;
}

bool pclntab_open(struct pclntab *table, struct image *image, uintptr_t module)
{
    *table = (struct pclntab){ .image = image, .module = module };
    if (!has_slices(image, module))
        return false;
    if (read_header(table))
        return true;
    table->shift = image->segments.bias;
    return table->shift && read_header(table);
}

/* Backwards, because linkers put it after the data that becomes read-only, which is far larger. */
uintptr_t pclntab_find_module(struct image *image)
{
    const struct segments *segments = &image->segments;
    struct pclntab table;
    for (const ElfW(Phdr) *header = segments->headers + segments->count; header-- > segments->headers;) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
            continue;
        uintptr_t start = segments->bias + header->p_vaddr, word;
        for (uintptr_t at = (start + header->p_filesz - WORD) & -WORD;
             at - start < header->p_filesz && reader_word(&image->reader, at, &word); at -= WORD)
            if (pclntab_open(&table, image, at))
                return at;
    }
    return 0;
}

/* The index has the start of each function and the place of its record, and then the end of the last. */
static uintptr_t function_start(const struct pclntab *table, uintptr_t index)
{
    return table->version == GO_1_16 ? pointer_at(table, table->functions + index * 2 * WORD)
                                     : table->text + number_at(table->image, table->functions + index * WORD);
}

static bool read_function(const struct pclntab *table, uintptr_t index, struct go_function *function)
{
    enum { WRITES_SP = 2, CALLS_LIST = 2, TREE_DATA = 3 };
    struct {
        uint32_t name, arguments, defer_return, frame_sizes, files, lines, list_count, unit;
    } record;
    struct image *image = table->image;
    uintptr_t field = table->version == GO_1_16 ? WORD : sizeof(uint32_t);
    uintptr_t at = table->functions + number_at(image, table->functions + (2 * index + 1) * field) + field;
    if (!reader_copy(&image->reader, at, &record, sizeof record))
        return false;
    at += sizeof record + (table->version >= GO_1_20 ? sizeof(uint32_t) : 0);
    uintptr_t lists = at + sizeof(uint32_t);
    uintptr_t data = (lists + record.list_count * sizeof(uint32_t) + field - 1) & -field;
    *function = (struct go_function){
        .name = table->names + record.name,
        .frame_sizes = record.frame_sizes,
        .files = record.files,
        .lines = record.lines,
        .calls = record.list_count > CALLS_LIST ? number_at(image, lists + CALLS_LIST * sizeof(uint32_t)) : 0,
        .unit = record.unit,
        .line = table->version >= GO_1_20 ? number_at(image, at - sizeof(uint32_t)) : 0,
        .tree_slot = byte_at(image, at + 3) > TREE_DATA ? data + TREE_DATA * field : 0,
        .writes_sp = byte_at(image, at + 1) & WRITES_SP,
    };
    function->start = function_start(table, index);
    function->end = function_start(table, index + 1);
    return true;
}

bool pclntab_function_at(const struct pclntab *table, uintptr_t address, struct go_function *function)
{
    uintptr_t index = 0;
    for (uintptr_t count = table->function_count; count > 1; count -= count / 2)
        if (function_start(table, index + count / 2) <= address)
            index += count / 2;
    return read_function(table, index, function) && function->start <= address && address < function->end;
}

static uint32_t next_varint(struct image *image, uintptr_t *at)
{
    uint32_t value = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 32; shift += 7) {
        byte = byte_at(image, (*at)++);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* A list has pairs: a change of the value, in zigzag form, and how much code has that value. */
int32_t pclntab_value(const struct pclntab *table, const struct go_function *function, uint32_t list,
                      uintptr_t address)
{
    uint32_t value = -1;
    for (uintptr_t at = table->values + list, end = function->start; list;) {
        uint32_t change = next_varint(table->image, &at), steps = next_varint(table->image, &at);
        if (!change && (end != function->start || !steps))
            break;
        value += -(change & 1) ^ change >> 1;
        end += (uintptr_t)steps * table->code_step;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

uintptr_t pclntab_file(const struct pclntab *table, const struct go_function *function, uintptr_t address)
{
    int32_t file = pclntab_value(table, function, function->files, address);
    uint32_t offset = number_at(table->image, table->units + sizeof offset * (function->unit + file));
    return file < 0 || offset == UINT32_MAX ? 0 : table->files + offset;
}

size_t pclntab_string(const struct pclntab *table, uintptr_t address, char *text, size_t capacity)
{
    size_t length = 0;
    while (address && length < capacity - 1 && (text[length] = (char)byte_at(table->image, address + length)))
        length++;
    text[length] = '\0';
    return length;
}

static bool read_call(const struct pclntab *table, uintptr_t trees, const struct go_function *function,
                      uintptr_t index, struct go_call *call)
{
    struct image *image = table->image;
    uintptr_t tree = table->version == GO_1_16 ? pointer_at(table, function->tree_slot)
                                               : trees + number_at(image, function->tree_slot);
    uintptr_t at = table->version >= GO_1_20 ? tree + index * 16 + 4 : tree + index * 20 + 12;
    uint32_t name = number_at(image, at);
    *call = (struct go_call){ .name = table->names + name,
                              .site = function->start + number_at(image, at + 4),
                              .line = table->version >= GO_1_20 ? number_at(image, at + 8) : 0 };
    return name < table->names_size && (!name || !byte_at(image, call->name - 1)) &&
           call->site < function->end;
}

static bool trees_make_sense(const struct pclntab *table, uintptr_t trees)
{
    enum { ENOUGH = 16 };
    struct go_function function;
    struct go_call call;
    bool has_names = false; /* Zeros would pass for the first. */
    for (uint32_t index = 0, tried = 0; index < table->function_count && tried < ENOUGH; index++) {
        if (!read_function(table, index, &function))
            return false;
        if (!function.calls || !function.tree_slot)
            continue;
        if (!read_call(table, trees, &function, 0, &call))
            return false;
        has_names |= call.name != table->names;
        tried++;
    }
    return has_names;
}

/* The field `gofunc` moves between releases that have the same magic number. */
uintptr_t pclntab_find_trees(const struct pclntab *table)
{
    for (uintptr_t field = MODULE_TREES_FIRST; table->version > GO_1_16 && field <= MODULE_TREES_LAST;
         field++) {
        uintptr_t trees = pointer_at(table, table->module + field * WORD);
        if (trees_make_sense(table, trees))
            return trees;
    }
    return 0;
}

bool pclntab_call(const struct pclntab *table, uintptr_t trees, const struct go_function *function,
                  uintptr_t address, struct go_call *call)
{
    int32_t index = pclntab_value(table, function, function->calls, address);
    return index >= 0 && function->tree_slot && read_call(table, trees, function, index, call);
}
