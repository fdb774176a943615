#include "collector/outside/exports.h"

#include "collector/outside/tables.h"

#include <gelf.h>

static struct exports open_exports(const struct code *code)
{
    int fd = code && code->module ? module_get(code->module)->fd : -1;
    return fd < 0 ? (struct exports){ 0 }
                  : (struct exports){ elf_begin(fd, ELF_C_READ, NULL), code->segments.bias };
}

static struct range find_export(struct exports exports, const char *wanted)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(exports.elf, section));) {
        GElf_Shdr header;
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                             ? elf_getdata(section, NULL)
                             : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name =
                symbol.st_shndx != SHN_UNDEF ? elf_strptr(exports.elf, header.sh_link, symbol.st_name) : NULL;
            if (name && strcmp(name, wanted) == 0)
                return (struct range){ exports.bias + symbol.st_value, symbol.st_size };
        }
    }
    return (struct range){ 0 };
}

/* A program that uses a library's variable may have the one copy that counts. */
static struct range find(const struct runtime_module *module, const char *symbol)
{
    const struct exporter *exporter = (const struct exporter *)module;
    struct range range = find_export(exporter->program, symbol);
    return range.start ? range : find_export(exporter->own, symbol);
}

static bool may_hold(const struct code *code, const struct language *language)
{
    const char *path = code->module ? module_get(code->module)->identity.path : code->mapping.path;
    const char *name = path ? basename(path) : "";
    return strncmp(name, "lib", 3) == 0 && strstr(name, language->library);
}

bool exports_open(struct exporter *exporter, struct target *target, const struct language *language)
{
    const struct code *holder = target_code(target, target->entry, false);
    *exporter = (struct exporter){ .program = open_exports(holder) };
    bool is_program = find_export(exporter->program, language->signature).start, is_found = is_program;
    for (size_t i = 0; i < target->codes.count && !is_found; i++)
        if (may_hold(&target->codes.items[i], language)) {
            elf_end(exporter->own.elf);
            exporter->own =
                open_exports(holder = target_code(target, target->codes.items[i].mapping.start, false));
            is_found = find_export(exporter->own, language->signature).start;
        }
    struct image *image = is_found ? code_image(holder) : NULL;
    exporter->module = (struct runtime_module){ NULL, image, target->process->name, is_program, find };
    if (!image)
        exports_close(exporter);
    return image;
}

void exports_close(struct exporter *exporter)
{
    elf_end(exporter->program.elf);
    elf_end(exporter->own.elf);
}
