#include "symbolize/elf/symbols.h"

#include <ctype.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbolize/elf/branches.h"

enum { MOST_THUNK_BYTES = 9 };

struct symbol {
    const char *name; /* In the image, like `file`. */
    const char *file; /* The source file of a local symbol. */
    uint64_t address, size;
    uint64_t reach; /* Of a local one with no size: the end of its section. */
    bool is_local, is_weak;
    uint32_t frame; /* From 1, once it has been asked for. */
};

struct symbols {
    struct image *binary, *debug, *mini;
    bool is_read;
    struct intern *strings;
    ARRAY(struct symbol) all;
    struct spans spans; /* Items index `all`. */
    ARRAY(struct symbol_frame) frames;
    struct idmap wholes; /* See whole_of(). */
    struct machine code;
    struct spans thunks; /* At their targets. Items index `all`. */
    bool has_thunks;
};

/* A piece belongs to the function before the suffix. The others make the names of static functions unique. */
static const struct {
    const char *text;
    bool is_piece;
} suffixes[] = {
    { ".cold", true },       { ".part", true },        { ".isra", true },      { ".constprop", true },
    { ".localalias", true }, { ".specialized", true }, { ".__part", true },    { ".argprom", true },
    { ".argelim", true },    { ".llvm", false },       { ".lto_priv", false }, { ".__uniq", false },
};

static size_t length_before_suffix(const char *name, bool pieces_only)
{
    size_t length = strcspn(name, "@");
    for (const char *dot = name; (dot = memchr(dot, '.', name + length - dot)); dot++) {
        for (size_t i = 0; i < COUNT_OF(suffixes) && dot > name; i++) {
            size_t size = strlen(suffixes[i].text);
            if ((suffixes[i].is_piece || !pieces_only) && strncmp(dot, suffixes[i].text, size) == 0 &&
                (!dot[size] || dot[size] == '.'))
                return dot - name;
        }
        if (!pieces_only && dot > name && isdigit((unsigned char)dot[1]) &&
            !dot[1 + strspn(dot + 1, "0123456789")] && dot == strchr(name, '.'))
            return dot - name; /* A nested function, or a static one that was renamed. */
    }
    return length;
}

size_t symbols_plain_length(const char *name)
{
    return length_before_suffix(name, false);
}

static bool is_code(const struct image *image, const Elf64_Sym *entry, const char *name)
{
    int type = ELF64_ST_TYPE(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF)
        return false;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    /* Assembly often leaves the type out. '$' starts AArch64's marks for code and data. */
    const Elf64_Shdr *section = elf64_getshdr(elf_getscn(image->elf, entry->st_shndx));
    return section && section->sh_flags & SHF_EXECINSTR && name[0] && name[0] != '$' && name[0] != '.';
}

static bool is_vdso_entry(const char *name)
{
    return name[0] == '_' && (strncmp(name, "__vdso_", 7) == 0 || strncmp(name, "__kernel_", 9) == 0);
}

/* In many kernels an entry of the vDSO only jumps to its body, which has no symbol. */
static void add_vdso_body(struct symbols *symbols, struct image *image, const Elf64_Sym *entry,
                          const char *name)
{
    uint64_t body = plt_jump_target(image, entry);
    if (body) {
        spans_add(&symbols->spans, body, body + 1, symbols->all.count);
        array_push(&symbols->all, (struct symbol){ .name = name, .address = body });
    }
}

static bool read_table(struct symbols *symbols, struct image *image, const char *section)
{
    struct symbol_table table;
    if (!image || !image_symbols(image, section, &table))
        return false;
    const char *file = NULL;
    bool has_locals = false; /* They come first. */
    for (const Elf64_Sym *entry = table.entries; entry < table.entries + table.count; entry++) {
        if (!entry->st_name && ELF64_ST_TYPE(entry->st_info) != STT_FILE)
            continue;
        const char *name = symbol_table_name(&table, entry);
        if (ELF64_ST_TYPE(entry->st_info) == STT_FILE)
            file = name[0] ? name : NULL;
        if (!is_code(image, entry, name))
            continue;
        bool is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
        has_locals |= is_local && table.type == SHT_SYMTAB;
        const Elf64_Shdr *home =
            has_locals && !entry->st_size ? elf64_getshdr(elf_getscn(image->elf, entry->st_shndx)) : NULL;
        spans_add(&symbols->spans, entry->st_value, entry->st_value + (entry->st_size ?: 1),
                  symbols->all.count);
        array_push(&symbols->all,
                   (struct symbol){
                       .name = name,
                       .file = is_local && ELF64_ST_VISIBILITY(entry->st_other) == STV_DEFAULT ? file : NULL,
                       .address = entry->st_value,
                       .size = entry->st_size,
                       .reach = home ? home->sh_addr + home->sh_size : 0,
                       .is_local = is_local,
                       .is_weak = ELF64_ST_BIND(entry->st_info) == STB_WEAK,
                   });
        if (is_vdso_entry(name) && table.type == SHT_DYNSYM)
            add_vdso_body(symbols, image, entry, name);
    }
    return true;
}

struct symbols *symbols_create(struct image *binary, struct image *debug, struct intern *strings)
{
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->binary = binary ?: debug;
    symbols->debug = debug;
    symbols->strings = strings;
    machine_init(&symbols->code, symbols->binary);
    return symbols;
}

static void read_tables(struct symbols *symbols)
{
    symbols->is_read = true;
    if (!read_table(symbols, symbols->debug, ".symtab") && !read_table(symbols, symbols->binary, ".symtab")) {
        symbols->mini = image_of_mini_debug_info(symbols->binary);
        read_table(symbols, symbols->mini, ".symtab");
        read_table(symbols, symbols->binary, ".dynsym");
    }
}

struct machine *symbols_machine(struct symbols *symbols)
{
    return &symbols->code;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    image_close(symbols->mini);
    array_free(&symbols->all);
    array_free(&symbols->frames);
    spans_free(&symbols->spans);
    spans_free(&symbols->thunks);
    idmap_free(&symbols->wholes);
    machine_free(&symbols->code);
    free(symbols);
}

/* Lower is better. What a stripped file keeps comes first, so that a name is the same with and without debug
 * information; then what a programmer would write: "read" before "__read", "free" before "cfree". */
static uint64_t alias_rank(const struct symbol *symbol)
{
    const char *name = symbol->name;
    if (is_vdso_entry(name)) /* Its alias is also the name of its caller in libc. */
        return 0;
    uint64_t underscores = strncmp(name, "_Z", 2) == 0 ? 0 : strspn(name, "_");
    bool is_internal = strncmp(name, "__GI_", 5) == 0 || strncmp(name, "__EI_", 5) == 0;
    return (uint64_t)!symbol->size << 62 | (uint64_t)symbol->is_local << 61 | (uint64_t)is_internal << 60 |
           underscores << 32 | strcspn(name, "@");
}

static struct symbol *best_symbol(struct symbols *symbols, uint64_t address)
{
    if (!symbols->is_read)
        read_tables(symbols);
    struct symbol *best = NULL;
    for (const struct span *span = spans_first(&symbols->spans, address); span;
         span = spans_next(&symbols->spans, span, address)) {
        struct symbol *symbol = &symbols->all.items[span->item];
        if (best && best->size && symbol->address != best->address)
            break;
        int order =
            best ? COMPARE(alias_rank(symbol), alias_rank(best)) ?: strcmp(symbol->name, best->name) : -1;
        if (order < 0 && symbol->name[0])
            best = symbol;
    }
    return best;
}

static uint64_t stem_hash(const char *name)
{
    return XXH3_64bits(name, length_before_suffix(name, true));
}

static bool is_piece(const struct symbol *symbol)
{
    return symbol->name[length_before_suffix(symbol->name, true)] == '.';
}

/* Symbols of one source file are neighbours, and share the pointer to its name. */
static uint32_t *whole_slot(struct symbols *symbols, const char *name, const char *file)
{
    return idmap_at(&symbols->wholes, (uint32_t)(uintptr_t)file, stem_hash(name));
}

/* The function that "name.cold" is a piece of: a static one in the same file, else a global one, else, when
 * only pieces are left, the first of them. */
static const struct symbol *whole_of(struct symbols *symbols, const struct symbol *piece)
{
    if (!symbols->wholes.count)
        array_each(symbol, &symbols->all)
            if (!is_piece(symbol))
                *whole_slot(symbols, symbol->name, symbol->file) = symbol - symbols->all.items + 1;
    uint32_t *slot = whole_slot(symbols, piece->name, piece->file);
    if (!*slot)
        *slot = idmap_get(&symbols->wholes, 0, stem_hash(piece->name)) ?: piece - symbols->all.items + 1;
    const struct symbol *whole = &symbols->all.items[*slot - 1];
    return best_symbol(symbols, whole->address) ?: whole;
}

static const char *keep(struct symbols *symbols, const char *text, size_t length)
{
    return intern_text(symbols->strings, intern_add_bytes(symbols->strings, text, length));
}

static struct symbol_frame describe(struct symbols *symbols, struct symbol *symbol)
{
    if (!symbol->frame) {
        const struct symbol *whole = is_piece(symbol) ? whole_of(symbols, symbol) : symbol;
        array_push(&symbols->frames,
                   (struct symbol_frame){
                       .name = keep(symbols, whole->name, symbols_plain_length(whole->name)),
                       .function_file = whole->file ? keep(symbols, whole->file, strlen(whole->file)) : NULL,
                       .function_address = whole->is_local ? whole->address : 0,
                   });
        symbol->frame = symbols->frames.count;
    }
    return symbols->frames.items[symbol->frame - 1];
}

static struct symbol_frame describe_stub(struct symbols *symbols, const struct plt_target *target)
{
    const struct symbol *picker = target->resolver ? best_symbol(symbols, target->resolver) : NULL;
    const char *callee = picker ? picker->name : target->name ?: "";
    char *name = text_format("%.*s@plt", (int)symbols_plain_length(callee), callee);
    struct symbol_frame frame = { .name = keep(symbols, name, strlen(name)) };
    free(name);
    return frame;
}

/* The compiler's start-up code and musl's assembly have neither sizes nor unwind tables. A table that has its
 * local symbols has those of its neighbours too, so each function lasts until the next. */
static struct symbol *open_ended_symbol(struct symbols *symbols, uint64_t address)
{
    const struct span *last = spans_before(&symbols->spans, address);
    const struct span *table = spans_before(&symbols->code.bounds, address);
    struct symbol *symbol = last ? best_symbol(symbols, last->start) : NULL;
    return symbol && address < symbol->reach && (!table || table->start < last->start) ? symbol : NULL;
}

struct symbol_frame symbols_find(struct symbols *symbols, uint64_t address)
{
    struct plt_target target;
    if (plt_find(&symbols->code.plt, address, &target))
        return describe_stub(symbols, &target);
    struct symbol *symbol = best_symbol(symbols, address);
    if (symbol && symbol->size)
        return describe(symbols, symbol);

    const struct span *function = machine_function(&symbols->code, address);
    if (function) /* A symbol with no size is as long as the function that it starts. */
        symbol = best_symbol(symbols, function->start);
    else if (!symbol)
        symbol = open_ended_symbol(symbols, address);
    if (symbol && !symbol->size)
        return describe(symbols, symbol);
    return (struct symbol_frame){ .function_address = function ? function->start : 0 };
}

struct span symbols_bounds(struct symbols *symbols, uint64_t address)
{
    const struct symbol *symbol = best_symbol(symbols, address);
    if (symbol && symbol->size)
        return (struct span){ .start = symbol->address, .end = symbol->address + symbol->size };
    const struct span *function = machine_function(&symbols->code, address);
    return function ? *function : (struct span){ 0 };
}

uint64_t symbols_start(struct symbols *symbols, uint64_t address)
{
    if (!symbols->is_read)
        read_tables(symbols);
    const struct span *span = spans_first(&symbols->spans, address);
    return span ? span->start : 0;
}

static void list_at(struct symbols *symbols, struct spans *spans, uint64_t start, alias_list *list)
{
    for (const struct span *span = spans_first(spans, start); span; span = spans_next(spans, span, start)) {
        struct symbol *symbol = &symbols->all.items[span->item];
        if (span->start == start && symbol->size && symbol->name[0])
            array_push(list, (struct alias){ describe(symbols, symbol), symbol->address,
                                             symbol->is_weak || strchr(symbol->name, '@') });
    }
}

void symbols_list_aliases(struct symbols *symbols, uint64_t start, alias_list *list)
{
    list_at(symbols, &symbols->spans, start, list);
}

static void find_thunks(struct symbols *symbols)
{
    symbols->has_thunks = true;
    branch_list jumps = { 0 };
    array_each(span, &symbols->spans.all) {
        jumps.count = 0;
        if (span->end - span->start > 1 && span->end - span->start <= MOST_THUNK_BYTES)
            branches_find_exits(&symbols->code, span->start, span->end, &jumps);
        if (jumps.count == 1 && jumps.items->target && jumps.items->kind == BRANCH_PLAIN)
            spans_add(&symbols->thunks, jumps.items->target, jumps.items->target + 1, span->item);
    }
    array_free(&jumps);
}

void symbols_list_thunks(struct symbols *symbols, uint64_t start, alias_list *list)
{
    if (!symbols->has_thunks)
        find_thunks(symbols);
    list_at(symbols, &symbols->thunks, start, list);
}

struct extent symbols_extent(struct symbols *symbols, uint64_t address)
{
    struct plt_target target;
    if (plt_find(&symbols->code.plt, address, &target)) /* One entry covers all the stubs. */
        return (struct extent){ 0 };
    const struct symbol *symbol = best_symbol(symbols, address);
    const char *suffix =
        symbol && symbol->size ? symbol->name + length_before_suffix(symbol->name, true) : "";
    struct span bounds = symbols_bounds(symbols, address);
    return (struct extent){ bounds.start, bounds.end, *suffix == '.' ? suffix : NULL };
}
