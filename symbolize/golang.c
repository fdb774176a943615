#include "symbolize/golang.h"

#include "common/unwind/pclntab.h"

#include <sys/param.h>

enum { BLOCK_BYTES = 4096, LONGEST_STRING = 4096, DEEPEST_INLINING = 256 };

struct golang {
    struct image image; /* The unwinder's kind. First, so that its reader leads here. */
    ElfW(Phdr) * headers;
    struct copy *file;
    struct pclntab table;
    uintptr_t trees;
    struct intern *strings;
    struct idmap string_ids, headings;
    ARRAY(struct symbol_frame) frames;
};

static void move_in_file(struct reader *reader, uintptr_t address)
{
    struct golang *golang = (struct golang *)reader;
    const ElfW(Phdr) *segment = segment_find(&golang->image.segments, PT_LOAD, address);
    if (!segment)
        return;
    uintptr_t start = MAX(address & -BLOCK_BYTES, segment->p_vaddr);
    uint64_t offset = start - segment->p_vaddr + segment->p_offset;
    if (offset >= golang->file->size)
        return;
    size_t size = MIN(BLOCK_BYTES + WORD, golang->file->size - offset);
    struct cursor block = copy_fill(golang->file, copy_part(golang->file, offset, size));
    reader_show(reader, start, block.at, (ssize_t)cursor_left(&block));
}

static void read_segments(struct golang *golang)
{
    struct copy *file = golang->file;
    const ElfW(Ehdr) *elf = (const void *)copy_fill(file, copy_part(file, 0, sizeof *elf)).at;
    if (!elf)
        return;
    struct cursor headers = copy_fill(file, copy_part(file, elf->e_phoff, elf->e_phnum * sizeof(ElfW(Phdr))));
    if (!cursor_left(&headers))
        return;
    golang->headers = memcpy(xcalloc(elf->e_phnum, sizeof(ElfW(Phdr))), headers.at, cursor_left(&headers));
    golang->image.segments = (struct segments){ 0, golang->headers, elf->e_phnum };
}

struct golang *golang_create(struct copy *file, struct intern *strings)
{
    struct golang *golang = xcalloc(1, sizeof *golang);
    *golang = (struct golang){ .image.reader.move = move_in_file, .file = file, .strings = strings };
    read_segments(golang);
    uintptr_t module = golang->headers ? pclntab_find_module(&golang->image) : 0;
    if (!module || !pclntab_open(&golang->table, &golang->image, module)) {
        golang_destroy(golang);
        return NULL;
    }
    golang->trees = pclntab_find_trees(&golang->table);
    return golang;
}

void golang_destroy(struct golang *golang)
{
    if (!golang)
        return;
    idmap_free(&golang->string_ids);
    idmap_free(&golang->headings);
    array_free(&golang->frames);
    free(golang->headers);
    free(golang);
}

static uint32_t string_at(struct golang *golang, uintptr_t address)
{
    uint32_t *id = idmap_at(&golang->string_ids, 0, address);
    if (!*id) {
        char text[LONGEST_STRING];
        pclntab_string(&golang->table, address, text, sizeof text);
        *id = intern_add(golang->strings, text);
    }
    return *id;
}

static void add_frame(struct golang *golang, const struct go_function *function, uintptr_t address,
                      uintptr_t name_address, uint32_t heading)
{
    uint32_t name = string_at(golang, name_address);
    uint32_t file = string_at(golang, pclntab_file(&golang->table, function, address));
    int32_t line = pclntab_value(&golang->table, function, function->lines, address);
    line = MAX(line, 0);
    /* Where the table lacks the heading, any line serves that is the same for all copies of the function. */
    uint32_t *known = idmap_at(&golang->headings, name, file);
    *known = heading ?: *known ?: (uint32_t)line;
    const char *path = file ? intern_text(golang->strings, file) : NULL;
    array_push(&golang->frames,
               (struct symbol_frame){ .name = name ? intern_text(golang->strings, name) : NULL,
                                      .file = path,
                                      .line = line,
                                      .function_file = path,
                                      .function_line = *known });
}

static void find_chain(struct golang *golang, const struct go_function *function, uintptr_t address)
{
    golang->frames.count = 0;
    for (struct go_call call; golang->frames.count < DEEPEST_INLINING &&
                              pclntab_call(&golang->table, golang->trees, function, address, &call);
         address = call.site)
        add_frame(golang, function, address, call.name, call.line);
    add_frame(golang, function, address, function->name, function->line);
}

size_t golang_find(struct golang *golang, uint64_t address, const struct symbol_frame **frames)
{
    struct go_function function;
    /* Go's own linker lists C functions too, with no lines. */
    if (!pclntab_function_at(&golang->table, address, &function) ||
        pclntab_value(&golang->table, &function, function.lines, address) < 0)
        return 0;
    if (!function.line) /* The first instruction is nearest to the heading. */
        find_chain(golang, &function, function.start);
    find_chain(golang, &function, address);
    *frames = golang->frames.items;
    return golang->frames.count;
}
