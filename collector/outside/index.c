#include "collector/outside/index.h"

#include "collector/store/modules.h"
#include "common/base/cursor.h"
#include "common/base/sort.h"
#include "common/unwind/tables.h"
#include "symbolize/section.h"

#include <unistd.h>

typedef ARRAY(struct table_entry) entry_list;

static struct whole_section read_section(uint32_t module, const char *name)
{
    return section_read_whole(&module_get(module)->identity, module_get(module)->fd, name);
}

bool module_is_go(uint32_t module)
{
    struct whole_section section = read_section(module, ".go.buildinfo");
    free(section.bytes);
    return section.size;
}

struct segments module_read_segments(uint32_t module)
{
    int fd = module_get(module)->fd;
    ElfW(Ehdr) elf;
    size_t count = pread(fd, &elf, sizeof elf, 0) == sizeof elf ? elf.e_phnum : 0;
    ElfW(Phdr) *headers = (ElfW(Phdr) *)xcalloc(count + 1, sizeof *headers);
    ssize_t size = count ? pread(fd, headers, count * sizeof *headers, (off_t)elf.e_phoff) : 0;
    return (struct segments){ 0, headers, size > 0 ? size / sizeof *headers : 0 };
}

/* Of its .eh_frame_hdr: 0 if there is none that can be searched. */
static uint32_t count_indexed(uint32_t module, const struct segments *segments)
{
    const ElfW(Phdr) *header =
        segment_find(segments, PT_GNU_EH_FRAME, segment_start(segments, PT_GNU_EH_FRAME));
    struct index_head head;
    bool is_read = header && header->p_filesz > sizeof head &&
                   pread(module_get(module)->fd, &head, sizeof head, (off_t)header->p_offset) == sizeof head;
    return is_read ? index_count(&head) : 0;
}

bool module_lacks_tables(uint32_t module)
{
    enum { OF_START_FILES = 8, LARGE_FUNCTION = 4096 };
    struct segments segments = module_read_segments(module);
    uint64_t code_bytes = 0;
    for (size_t i = 0; i < segments.count; i++)
        if (segments.headers[i].p_type == PT_LOAD && segments.headers[i].p_flags & PF_X)
            code_bytes += segments.headers[i].p_filesz;
    bool lacks =
        code_bytes && count_indexed(module, &segments) < OF_START_FILES + code_bytes / LARGE_FUNCTION;
    free((void *)segments.headers);
    return lacks;
}

/* libunwind reads another address space's tables only in the form of .eh_frame. There a common entry has id 0
 * and is pointed to by its distance, and it has no sizes of addresses, which DWARF 4 added. */
static void rewrite_debug_frame(struct whole_section section)
{
    size_t id_size;
    for (struct cursor all = cursor_over(section.bytes, section.size); cursor_left(&all);) {
        struct cursor in = cursor_unit(&all, &id_size);
        uint8_t *id = (uint8_t *)in.at;
        uint64_t common = cursor_fixed(&in, id_size);
        if (in.failed)
            return;
        bool is_common = common == (id_size == 4 ? UINT32_MAX : UINT64_MAX);
        memcpy(id, &(uint64_t){ is_common ? 0 : id - section.bytes - common }, id_size);
        if (!is_common || cursor_fixed(&in, 1) != 4)
            continue;
        cursor_string(&in);
        uint8_t *sizes = (uint8_t *)in.at;
        if (!cursor_skip(&in, 2))
            return;
        id[id_size] = 3;
        memmove(sizes, in.at, cursor_left(&in));
        memset(sizes + cursor_left(&in), 0, 2); /* DW_CFA_nop */
    }
}

static void stay(struct reader *reader, uintptr_t address)
{
    (void)reader, (void)address;
}

/* The entries of functions that the linker dropped stay, with addresses near 0. */
static void add_entries(entry_list *entries, struct whole_section section, const struct segments *segments)
{
    if (!section.bytes)
        return;
    size_t skew = section.address % WORD;
    uint8_t *padded = xcalloc(skew + section.size + WORD, 1);
    memcpy(padded + skew, section.bytes, section.size);
    struct reader reader = { .move = stay };
    reader_show(&reader, section.address - skew, padded, (ssize_t)(skew + section.size + WORD));
    struct entry_scan scan = { &reader, section.address, .end = section.address + section.size };
    for (struct table_entry entry; entries_next(&scan, &entry);) {
        const ElfW(Phdr) *segment = segment_find(segments, PT_LOAD, entry.start);
        if (segment && segment->p_flags & PF_X)
            array_push(entries, entry);
    }
    free(padded);
}

static struct supplement make_supplement(uint32_t module)
{
    entry_list entries = { 0 };
    struct segments segments = module_read_segments(module);
    if (!count_indexed(module, &segments)) {
        struct whole_section eh_frame = read_section(module, ".eh_frame");
        add_entries(&entries, eh_frame, &segments);
        free(eh_frame.bytes);
    }
    /* Go's knows nothing of the steps between stacks, and its own table does. */
    struct whole_section debug =
        module_is_go(module) ? (struct whole_section){ 0 } : read_section(module, ".debug_frame");
    debug.address = SUPPLEMENT_BASE;
    rewrite_debug_frame(debug);
    add_entries(&entries, debug, &segments);
    free((void *)segments.headers);

    struct supplement supplement = { 0 };
    if (entries.count) {
        array_sort_by_key(&entries);
        size_t index_bytes = entries.count * sizeof *entries.items;
        uint64_t *words = xcalloc(supplement.size = WORD + index_bytes + debug.size + WORD, 1);
        *words = entries.count;
        memcpy(words + 1, entries.items, index_bytes);
        if (debug.bytes)
            memcpy((char *)(words + 1) + index_bytes, debug.bytes, debug.size);
        supplement.words = words;
    }
    free(debug.bytes);
    array_free(&entries);
    return supplement;
}

struct supplement supplement_of_module(uint32_t module)
{
    static ARRAY(struct made {
        struct supplement supplement;
        bool is_made;
    }) all;
    array_extend(&all, module + 1);
    if (!all.items[module].is_made && module_get(module)->fd >= 0)
        all.items[module] = (struct made){ make_supplement(module), true };
    return all.items[module].supplement;
}
