/* image.h: one ELF file, of which only the headers are read at first. Openers return NULL for what is not
 * ELF. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "common/base/array.h"
#include "symbolize/support/copy.h"
#include "symbolize/support/types.h"

struct image {
    Elf *elf;
    char *path;
    struct copy file;   /* What libelf sees. Its descriptor is -1 for an image in memory. */
    struct stat status; /* When it was opened. */
    struct cursor build_id;
    bool lacks_sections; /* Those that it seems to have are made up. */
};

struct section {
    Elf_Scn *handle;
    const char *name;
    GElf_Shdr header;
};

struct image *image_open(const char *path);
struct image *image_adopt(int fd, const char *path); /* Owns `fd`, even if it fails. */
struct image *image_of_vdso(void);
struct image *image_of_mini_debug_info(struct image *outer);
void image_close_file(struct image *image); /* Keeps what has been read. */
void image_close(struct image *image);      /* Accepts NULL, as do all that follow. */

bool image_is_module(const struct image *image, const struct symbol_module *module);
char *image_real_path(const struct image *image); /* Not for NULL. The caller frees it. */
bool image_was_overwritten(struct image *image);  /* Not for NULL. */
enum symbol_quality image_quality(const struct image *image);

/* Steps a zeroed section through all of the file's. */
bool image_next_section(const struct image *image, struct section *section);

/* Finds a section that has contents in this file. */
bool image_find_section(const struct image *image, const char *name, struct section *section);

/* These read a section. They give NULL, or no bytes, if there is none. */
Elf_Data *image_data(struct image *image, Elf_Scn *section);
struct cursor image_bytes(struct image *image, const char *name);

struct symbol_table {
    const Elf64_Sym *entries;
    size_t count;
    const char *names;
    size_t names_size;
    uint32_t type; /* Of its section. */
};

/* Reads the section of that name. Fails if there is none, or it is damaged. */
bool image_symbols(struct image *image, const char *name, struct symbol_table *table);

static inline const char *symbol_table_name(const struct symbol_table *table, const Elf64_Sym *entry)
{
    return entry->st_name < table->names_size ? table->names + entry->st_name : "";
}
