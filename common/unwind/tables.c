#include "common/unwind/tables.h"

#include "common/unwind/entries.h"
#include "common/unwind/golang.h"
#include "common/unwind/libunwind.h"

struct libunwind tables_library;

/* To find a rule, libunwind takes one step over made-up values. Each register, and each word that it reads
 * through one, is a tag: a number far from any address and from the other tags. The results then show their
 * source and offset. Tags are odd, so rounding one gives an offset that no rule has. */
enum { FIRST_READ = ARCH_PC + 1, MAX_READS = 12, NO_SOURCE = -1 };
static const uintptr_t FIRST_TAG = 0x4000000080000005;

/* Reads as an index of one entry, whose two offsets are 0. */
static const uintptr_t ZERO_INDEX = SUPPLEMENT_BASE - WORD;

struct query {
    const struct registers *frame; /* NULL for a step over tags, */
    struct address_space *space;   /* and so is this. */
    uintptr_t address;
    struct image *image;
    struct supplement supplement;
    struct table_entry entry; /* The latest that was found outside the index. */
    bool has_table;
    bool strayed; /* It asked for memory that it could not have. */
    int read_count;
    uintptr_t reads[MAX_READS];
};

static uintptr_t tag(int source)
{
    return FIRST_TAG + ((uintptr_t)source << 32);
}

static int source_of(uintptr_t value)
{
    uintptr_t source = (value >> 32) - (FIRST_TAG >> 32);
    return source < FIRST_READ + MAX_READS ? (int)source : NO_SOURCE;
}

/* The address that a value was read from, or 0. */
static uintptr_t origin(const struct query *query, uintptr_t value)
{
    int source = source_of(value);
    return source >= FIRST_READ && value == tag(source) ? query->reads[source - FIRST_READ] : 0;
}

static bool read_tag(struct query *query, uintptr_t address, unw_word_t *value)
{
    int index = 0;
    while (index < query->read_count && query->reads[index] != address)
        index++;
    if (index == MAX_READS)
        return false;
    query->read_count += index == query->read_count;
    query->reads[index] = address;
    *value = tag(FIRST_READ + index);
    return true;
}

/* An expression in a table reads a tag as parts of the two aligned words that it straddles. */
static bool read_tags(struct query *query, uintptr_t address, unw_word_t *value)
{
    uintptr_t skew = (address - FIRST_TAG) % WORD;
    unw_word_t low, high = 0;
    if (!read_tag(query, address - skew, &low) || (skew && !read_tag(query, address - skew + WORD, &high)))
        return false;
    *value = skew ? low >> 8 * skew | high << 8 * (WORD - skew) : low;
    return true;
}

static __attribute__((noinline)) int read_elsewhere(struct query *query, uintptr_t address, unw_word_t *value)
{
    *value = 0;
    bool is_read = address == ZERO_INDEX || supplement_read(query->supplement, address, value) ||
                   (query->image && reader_word(&query->image->reader, address, value)) ||
                   (query->space ? reader_word(&query->space->stack, address, value)
                                 : source_of(address) != NO_SOURCE && read_tags(query, address, value));
    query->strayed |= !is_read;
    return is_read ? 0 : -UNW_EINVAL;
}

/* Called for each byte of a table. */
static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    struct query *query = argument;
    if (write)
        return -UNW_EINVAL;
    if (!query->image || !reader_has(&query->image->reader, address))
        return read_elsewhere(query, address, value);
    reader_word(&query->image->reader, address, value);
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    const struct query *query = argument;
    const struct registers *frame = query->frame;
    if (write || number < 0 || number > ARCH_PC)
        return -UNW_EBADREG;
    if (number == ARCH_PC)
        *value = query->address;
    else if (!frame)
        *value = tag(number);
    else if (frame->context)
        *value = *arch_register(frame->context, number);
    else if (number == ARCH_SP || number == ARCH_FP)
        *value = number == ARCH_SP ? frame->sp : frame->fp;
    else
        return -UNW_EBADREG;
    return 0;
}

struct frame_index {
    uintptr_t start;      /* The entries' offsets count from here. */
    uintptr_t entry, end; /* The entry that was looked for, and the end of them all. */
};

static bool open_index(struct image *image, struct frame_index *index)
{
    struct index_head head;
    uintptr_t start = segment_start(&image->segments, PT_GNU_EH_FRAME);
    if (!start || !reader_copy(&image->reader, start, &head, sizeof head))
        return false;
    *index =
        (struct frame_index){ start, start + sizeof head, start + sizeof head + (size_t)head.count * WORD };
    return index_count(&head) && segment_find(&image->segments, PT_GNU_EH_FRAME, index->end - 1);
}

static uintptr_t function_start(struct image *image, const struct frame_index *index, uintptr_t entry)
{
    int32_t offsets[2]; /* Of the code, and of its table. */
    return reader_word(&image->reader, entry, offsets) ? index->start + offsets[0] : UINTPTR_MAX;
}

/* libunwind would search the index itself, but with one call of access_mem() for each byte. */
static bool search_index(struct image *image, uintptr_t address, struct frame_index *index)
{
    if (!image || !open_index(image, index))
        return false;
    for (size_t count = (index->end - index->entry) / WORD; count > 1; count -= count / 2)
        if (function_start(image, index, index->entry + count / 2 * WORD) <= address)
            index->entry += count / 2 * WORD;
    return true;
}

static bool read_indexed(unw_addr_space_t space, uintptr_t address, unw_proc_info_t *info, int need_table,
                         struct query *query)
{
    struct frame_index index;
    if (!search_index(query->image, address, &index))
        return false;
    unw_dyn_info_t table = { .start_ip = address,
                             .end_ip = address + 1,
                             .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                             .u.rti = { .segbase = index.start, .table_data = index.entry, .table_len = 1 } };
    return tables_library.search_unwind_table(space, address, &table, info, need_table, query) == 0;
}

static bool find_unindexed(struct query *query, uintptr_t address, struct table_entry *entry)
{
    struct image *image = query->image;
    if (image->registered)
        return registered_find(&image->reader, image->registered, address, entry);
    uintptr_t bias = image->segments.bias;
    query->supplement = image->supplement ? image->supplement() : (struct supplement){ 0 };
    if (!supplement_find(query->supplement, address - bias, entry))
        return false;
    *entry = (struct table_entry){ entry->start + bias, entry->end + bias,
                                   entry->place + (entry->place < SUPPLEMENT_BASE ? bias : 0) };
    return true;
}

static bool read_unindexed(unw_addr_space_t space, uintptr_t address, unw_proc_info_t *info, int need_table,
                           struct query *query)
{
    struct table_entry entry;
    if (!query->image || !find_unindexed(query, address, &entry))
        return false;
    /* .debug_frame has the file's addresses. */
    uintptr_t bias = entry.place < SUPPLEMENT_BASE ? 0 : query->image->segments.bias;
    unw_dyn_info_t table = { .start_ip = address - bias,
                             .end_ip = address - bias + 1,
                             .format = UNW_INFO_FORMAT_IP_OFFSET,
                             .u.rti = { .segbase = entry.place, .table_data = ZERO_INDEX, .table_len = 1 } };
    if (tables_library.search_unwind_table(space, address - bias, &table, info, need_table, query) != 0)
        return false;
    info->start_ip += bias;
    info->end_ip += bias;
    query->entry = entry;
    return true;
}

/* Never answers UNW_ENOINFO, which would set libunwind guessing. */
static int find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info, int need_table,
                          void *argument)
{
    struct query *query = argument;
    if (query->space)
        query->image = query->space->find_image(query->space, address);
    query->has_table = read_indexed(space, address, info, need_table, query) ||
                       read_unindexed(space, address, info, need_table, query);
    return query->has_table ? 0 : -UNW_ESTOPUNWIND;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

static int access_fpreg(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                        void *argument)
{
    (void)space, (void)number, (void)value, (void)write, (void)argument;
    return -UNW_EBADREG;
}

unw_accessors_t tables_accessors = { .find_proc_info = find_proc_info,
                                     .put_unwind_info = put_unwind_info,
                                     .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                     .access_mem = access_mem,
                                     .access_reg = access_reg,
                                     .access_fpreg = access_fpreg };

void tables_retire(void)
{
    tables_library.space = NULL;
}

static bool begin(unw_cursor_t *cursor, struct query *query)
{
    return tables_library.space && tables_library.init_remote(cursor, tables_library.space, query) == 0;
}

static bool read_frame(unw_cursor_t *cursor, struct registers *frame)
{
    return tables_library.get_reg(cursor, UNW_REG_IP, &frame->pc) == 0 &&
           tables_library.get_reg(cursor, UNW_REG_SP, &frame->sp) == 0 &&
           tables_library.get_reg(cursor, ARCH_FP, &frame->fp) == 0;
}

/* Whether a distance is a whole number of words that fits in a rule's field. */
static bool fits(uintptr_t distance, int bits)
{
    return distance % WORD == 0 && distance / WORD < (uintptr_t)1 << bits;
}

static union rule rule_from_tags(const struct query *query, const struct registers *caller)
{
    const union rule full_step = { .kind = RULE_FULL_STEP };
    uintptr_t cfa = caller->sp, pc_distance = 0, fp_distance = 0;
    if (ARCH_LINK < 0 || caller->pc != tag(ARCH_LINK)) {
        pc_distance = cfa - origin(query, caller->pc);
        if (!pc_distance || !fits(pc_distance, RULE_SLOT_BITS) || (ARCH_CALL_WORDS && pc_distance != WORD))
            return full_step;
    }
    uintptr_t below_fp = tag(ARCH_FP) - origin(query, cfa);
    if (fits(below_fp, RULE_CFA_BITS) && pc_distance && origin(query, caller->fp) == tag(ARCH_FP))
        return (union rule){ .kind = RULE_REALIGNED,
                             .cfa_words = below_fp / WORD,
                             .pc_words = pc_distance / WORD };
    if (caller->fp != tag(ARCH_FP)) {
        fp_distance = cfa - origin(query, caller->fp);
        if (!fp_distance || !fits(fp_distance, RULE_SLOT_BITS))
            return full_step;
    }
    int base = source_of(cfa);
    if ((base != ARCH_SP && base != ARCH_FP) || !fits(cfa - tag(base), RULE_CFA_BITS))
        return full_step;
    return (union rule){ .kind = RULE_OFFSET,
                         .from_fp = base == ARCH_FP,
                         .cfa_words = (cfa - tag(base)) / WORD,
                         .pc_words = pc_distance / WORD,
                         .fp_words = fp_distance / WORD };
}

static int ignore_state(void *token, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    (void)token, (void)state, (void)size, (void)start, (void)end;
    return 0;
}

/* Where a step meets a table that it cannot read, such as one with pointer authentication before libunwind
 * 1.7, it takes the link register and reports success. */
static bool table_is_understood(struct query *query)
{
    unw_cursor_t cursor;
    return begin(&cursor, query) && tables_library.reg_states_iterate(&cursor, ignore_state, NULL) >= 0;
}

/* The start-up code of older glibc has no table, and is in every program that was linked against it. */
static bool is_program_entry(struct image *image, uintptr_t pc)
{
    enum { ENTRY_BYTES = 56 };
    ElfW(Ehdr) elf;
    return segment_start(&image->segments, PT_INTERP) &&
           reader_copy(&image->reader, segment_start(&image->segments, PT_LOAD), &elf, sizeof elf) &&
           memcmp(elf.e_ident, ELFMAG, SELFMAG) == 0 &&
           pc - 1 - image->segments.bias - elf.e_entry < ENTRY_BYTES;
}

/* Only a long stretch of code that the index passes over can be Go's. Other modules are spared the search. */
static bool may_be_go(struct image *image, uintptr_t address)
{
    const ElfW(Phdr) *segment = image ? segment_find(&image->segments, PT_LOAD, address) : NULL;
    if (!segment)
        return false;
    uintptr_t start = image->segments.bias + segment->p_vaddr, end = start + segment->p_memsz;
    struct frame_index index;
    if (search_index(image, address, &index)) {
        uintptr_t nearest = function_start(image, &index, index.entry);
        *(nearest <= address ? &start : &end) = nearest;
        if (nearest <= address && index.entry + WORD < index.end)
            end = function_start(image, &index, index.entry + WORD);
    }
    return end - start >= GOLANG_LEAST_CODE;
}

union rule tables_rule(struct image *image, uintptr_t pc)
{
    uint8_t code[ARCH_CODE_BYTES];
    if (reader_copy(&image->reader, pc, code, sizeof code) && arch_is_sigreturn(code))
        return (union rule){ .kind = RULE_SIGNAL };
    struct query query = { .address = pc - 1, .image = image };
    struct registers caller;
    unw_cursor_t cursor;
    int result = begin(&cursor, &query) ? tables_library.step(&cursor) : -UNW_EUNSPEC;
    union rule rule =
        !query.has_table && may_be_go(image, pc - 1) ? golang_rule(image, pc) : (union rule){ 0 };
    if (rule.kind != RULE_UNKNOWN)
        return rule;
    if (!query.has_table && tables_library.space && is_program_entry(image, pc))
        return (union rule){ .kind = RULE_FIRST };
    if (!query.has_table || (result < 0 && !query.strayed))
        return (union rule){ .kind = RULE_NO_TABLE };
    if (result == 0)
        return (union rule){ .kind = RULE_FIRST };
    if (result < 0 || !read_frame(&cursor, &caller))
        return (union rule){ .kind = RULE_FULL_STEP };
    rule = rule_from_tags(&query, &caller);
    if (ARCH_LINK >= 0 && !rule.pc_words && !table_is_understood(&query))
        return (union rule){ .kind = RULE_NO_TABLE };
    return rule;
}

struct function tables_function(struct image *image, uintptr_t pc)
{
    enum { LAST_FUNCTION_BYTES = 16 }; /* Past the instruction. The index does not tell. */
    struct query query = { .address = pc - 1, .image = image };
    struct frame_index index;
    unw_cursor_t cursor;
    unw_word_t cfa, value;
    bool stepped = begin(&cursor, &query) && tables_library.step(&cursor) > 0 &&
                   tables_library.get_reg(&cursor, UNW_REG_SP, &cfa) == 0;
    struct function function = { .start = query.entry.start, .length = query.entry.end - query.entry.start };
    if (!query.has_table)
        return function;
    if (!function.start && search_index(image, pc - 1, &index)) {
        function.start = function_start(image, &index, index.entry);
        function.length = (index.entry + WORD < index.end ? function_start(image, &index, index.entry + WORD)
                                                          : pc - 1 + LAST_FUNCTION_BYTES) -
                          function.start;
    }
    for (int number = 0; stepped && number < ARCH_PC; number++) {
        uintptr_t below =
            tables_library.get_reg(&cursor, number, &value) == 0 ? cfa - origin(&query, value) : 0;
        if (fits(below, RULE_SLOT_BITS) && below > function.saved_bytes)
            function.saved_bytes = below;
    }
    return function;
}

static bool step_by_libunwind(struct address_space *space, struct registers *frame, unsigned steps)
{
    struct query query = { .frame = frame, .space = space, .address = frame->pc - 1 };
    struct registers caller = { 0 };
    unw_cursor_t cursor;
    if (!begin(&cursor, &query))
        return false;
    int result = 1;
    for (; steps && result > 0; steps--)
        result = tables_library.step(&cursor);
    if (steps || result < 0 || !query.has_table || (result > 0 && !read_frame(&cursor, &caller)))
        return false;
    caller.pc = arch_strip_signature(caller.pc);
    *frame = caller;
    return true;
}

bool tables_step(struct address_space *space, struct registers *frame, unsigned steps)
{
    if (step_by_libunwind(space, frame, steps))
        return true;
    struct image *image = steps == 1 ? space->find_image(space, frame->pc - 1) : NULL;
    return may_be_go(image, frame->pc - 1) && golang_step(image, &space->stack, frame);
}
