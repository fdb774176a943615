#include "symbolize/disassembly.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/sort.h"
#include "symbolize/elf/layout.h"
#include "symbolize/elf/plt.h"
#include "symbolize/source.h"

struct disassembler {
    struct symbol_source *source;
    struct image *image; /* The source's. */
    struct decoder *decoder;
    struct plt plt;
    const char *module_name;
};

struct disassembler *disassembler_open(const struct symbol_module *module, const struct symbol_search *search,
                                       struct error *err)
{
    if (module->kind == SYMBOL_JIT || module->kind == SYMBOL_SCRIPT) {
        error_set(err, module->kind == SYMBOL_JIT ? "it is generated code, which is not recorded"
                                                  : "it is interpreted");
        return NULL;
    }
    struct disassembler *self = xcalloc(1, sizeof *self);
    self->source = symbol_source_open(module, -1, search);
    symbol_source_skip_wrappers(self->source, true);
    self->module_name = lbasename(module->path);
    if ((self->image = symbol_source_code(self->source)))
        self->decoder = decoder_create(elf64_getehdr(self->image->elf)->e_machine, err);
    else if (module->kind == SYMBOL_VDSO)
        error_set(err, "it is in the vDSO of another kernel than this");
    else
        error_set(err, "%s %s: --debug-dir names a folder that holds the build that ran", module->path,
                  access(module->path, R_OK) == 0 ? "has changed since the recording"
                  : errno == ENOENT               ? "is gone"
                                                  : "cannot be read");
    plt_init(&self->plt, self->image);
    if (self->decoder)
        return self;
    disassembler_close(self);
    return NULL;
}

void disassembler_close(struct disassembler *self)
{
    if (!self)
        return;
    plt_free(&self->plt);
    decoder_destroy(self->decoder);
    symbol_source_close(self->source);
    free(self);
}

struct symbol_source *disassembler_source(struct disassembler *self)
{
    return self->source;
}

static void keep_outermost_name(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    ((const char **)context)[index] = frames[count - 1].name;
}

static const char *name_at(struct disassembler *self, uint64_t address)
{
    const char *name;
    symbol_source_resolve(self->source, &address, 1, keep_outermost_name, &name);
    return name;
}

/* A stub, or a function of stripped Go, has a name and no symbol: it lasts as far as that name does. */
static struct extent extent_of(struct disassembler *self, uint64_t address)
{
    struct extent extent = symbol_source_extent(self->source, address);
    const char *name = extent.end ? NULL : name_at(self, address);
    if (name) {
        for (extent.start = address; extent.start && name_at(self, extent.start - 1) == name;)
            extent.start--;
        for (extent.end = address + 1; name_at(self, extent.end) == name;)
            extent.end++;
    }
    return extent;
}

/* "parse.cold" for a part of `parse`. */
static char *name_with_suffix(const char *name, const struct extent *extent, char *(*demangle)(const char *))
{
    char *shown = demangle(name);
    return reconcat(shown, shown, extent->suffix ?: "", NULL);
}

static char *name_code(struct disassembler *self, uint64_t address)
{
    struct extent extent = symbol_source_extent(self->source, address);
    const char *name = name_at(self, address);
    if (!name)
        return text_format("%s+0x%" PRIx64, self->module_name, extent.end ? extent.start : address);
    char *shown = name_with_suffix(name, &extent, symbol_name_short), offset[24] = "";
    if (extent.end && address > extent.start)
        snprintf(offset, sizeof offset, "+0x%" PRIx64, address - extent.start);
    return reconcat(shown, shown, offset, NULL);
}

/* What the loader's table has for one of the module's own functions, or 0. */
static uint64_t read_slot(struct image *image, uint64_t address)
{
    struct section table;
    if (!image_find_section(image, ".got", &table) || address - table.header.sh_addr >= table.header.sh_size)
        return 0;
    struct cursor slot = layout_read(image, address, sizeof address), all = image_bytes(image, ".rela.dyn");
    uint64_t value = cursor_fixed(&slot, sizeof value);
    while (!value && cursor_left(&all) >= sizeof(Elf64_Rela)) {
        uint64_t place = cursor_fixed(&all, sizeof place);
        cursor_skip(&all, sizeof(Elf64_Xword)); /* Its kind. */
        uint64_t addend = cursor_fixed(&all, sizeof addend);
        value = place == address ? addend : 0;
    }
    return value;
}

/* With -fno-plt, and in Rust, calls go through the loader's table. */
static char *name_data(struct disassembler *self, uint64_t address)
{
    struct plt_target import;
    const char *name =
        plt_find_slot(&self->plt, address, &import) ? import.name : name_at(self, address | SYMBOL_VARIABLE);
    uint64_t function = name ? 0 : read_slot(self->image, address);
    name = function ? name_at(self, function) : name;
    return name ? symbol_name_short(name) : NULL;
}

static void name_target(struct disassembler *self, const struct routine *routine, struct instruction *it)
{
    if (!it->reference || (it->reference == REFERS_JUMP && routine_holds(routine, it->target)))
        return;
    char *name = (it->reference == REFERS_DATA ? name_data : name_code)(self, it->target);
    if (name)
        it->text = reconcat(it->text, it->text, " <", name, ">", NULL);
    free(name);
}

bool routine_read(struct disassembler *self, uint64_t address, struct routine *routine)
{
    struct extent extent = extent_of(self, address);
    struct cursor code = layout_read(self->image, extent.start, extent.end - extent.start);
    /* This also finds out whether the file was overwritten before it was read. */
    const char *name = name_at(self, address);
    if (!cursor_left(&code) || symbol_source_quality(self->source) == SYMBOL_NOTHING)
        return false;
    *routine = (struct routine){ .start = extent.start,
                                 .end = extent.end,
                                 .name = name ? name_with_suffix(name, &extent, symbol_name_whole) : NULL };
    while (cursor_left(&code)) {
        struct instruction it = decoder_next(self->decoder, &code, extent.end - cursor_left(&code));
        name_target(self, routine, &it);
        array_push(&routine->instructions, it);
    }
    return true;
}

void routine_free(struct routine *routine)
{
    array_each(it, &routine->instructions)
        free(it->text);
    array_free(&routine->instructions);
    free(routine->name);
}

bool routine_continues(struct disassembler *self, const struct routine *routine, uint64_t address)
{
    return routine->name && symbol_source_extent(self->source, address).suffix &&
           name_at(self, address) == name_at(self, routine->start);
}

size_t routine_index(const struct routine *routine, uint64_t address)
{
    return count_up_to(routine->instructions.items, routine->instructions.count, sizeof(struct instruction),
                       address) -
           1;
}
