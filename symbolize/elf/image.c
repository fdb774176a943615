#include "symbolize/elf/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "symbolize/elf/headers.h"

enum { MINI_DEBUG_INFO_MAX_BYTES = 1 << 28 };

static struct image *create(const char *path, int fd)
{
    elf_version(EV_CURRENT);
    struct image *image = xcalloc(1, sizeof *image);
    image->path = xstrdup(path);
    image->file.fd = fd;
    return image;
}

static struct cursor read_part(struct image *image, uint64_t offset, uint64_t size)
{
    return copy_fill(&image->file, copy_part(&image->file, offset, size));
}

/* Reads what libelf looks at unasked, and the notes, which have the build id. */
static void read_headers(struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)read_part(image, 0, sizeof *header).at;
    if (!header)
        return;
    read_part(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    /* A count that is too large for its field is in the table itself. */
    uint64_t size =
        header->e_shnum ? header->e_shnum * sizeof(Elf64_Shdr) : image->file.size - header->e_shoff;
    read_part(image, header->e_shoff, header->e_shoff ? size : 0);
    image->lacks_sections = !header->e_shoff || header->e_shoff >= image->file.size;
    image->elf = elf_memory((char *)image->file.bytes,
                            image->lacks_sections ? headers_make_up(&image->file) : image->file.size);
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) == 0)
        image_data(image, elf_getscn(image->elf, names));
    GElf_Shdr section;
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(image->elf, handle));)
        if (gelf_getshdr(handle, &section) && section.sh_type == SHT_NOTE)
            image_data(image, handle);
}

static struct image *finish(struct image *image)
{
    read_headers(image);
    const char *identity = elf_getident(image->elf, NULL);
    if (elf_kind(image->elf) != ELF_K_ELF || identity[EI_CLASS] != ELFCLASS64 ||
        identity[EI_DATA] != ELFDATA2LSB) {
        image_close(image);
        return NULL;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);
    if (size > 0)
        image->build_id = cursor_over(id, size);
    return image;
}

struct image *image_open(const char *path)
{
    /* Opening a device can have effects, and opening a FIFO waits. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? NULL : image_adopt(fd, path);
}

struct image *image_adopt(int fd, const char *path)
{
    struct image *image = create(path, fd);
    if (fstat(fd, &image->status) == 0 && S_ISREG(image->status.st_mode) &&
        !copy_init(&image->file, fd, image->status.st_size))
        image->elf =
            elf_begin(fd, ELF_C_READ, NULL); /* A limit on address space may leave room for symbols. */
    return finish(image);
}

static struct image *of_buffer(const char *path, const void *buffer, size_t size)
{
    struct image *image = create(path, -1);
    if (size && copy_init(&image->file, -1, size))
        memcpy(image->file.bytes, buffer, size);
    return finish(image);
}

struct image *image_of_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return of_buffer("[vdso]", header, size);
}

struct image *image_of_mini_debug_info(struct image *outer)
{
    struct cursor packed = image_bytes(outer, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed.at || lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX_BYTES, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed.at;
    stream.avail_in = cursor_left(&packed);
    ARRAY(char) plain = { 0 };
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && plain.count < MINI_DEBUG_INFO_MAX_BYTES) {
        array_reserve(&plain, plain.count + 4 * cursor_left(&packed));
        stream.next_out = (uint8_t *)plain.items + plain.count;
        stream.avail_out = plain.capacity - plain.count;
        result = lzma_code(&stream, LZMA_FINISH);
        plain.count = stream.total_out;
    }
    lzma_end(&stream);
    struct image *image = of_buffer(outer->path, plain.items, result == LZMA_STREAM_END ? plain.count : 0);
    array_free(&plain);
    return image;
}

void image_close_file(struct image *image)
{
    if (image->file.fd >= 0)
        close(image->file.fd);
    image->file.fd = -1;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    image_close_file(image);
    copy_free(&image->file);
    free(image->path);
    free(image);
}

static uint64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;
}

bool image_is_module(const struct image *image, const struct symbol_module *module)
{
    if (module->build_id_size)
        return image && cursor_left(&image->build_id) == module->build_id_size &&
               memcmp(image->build_id.at, module->build_id, module->build_id_size) == 0;
    if (!image || !module->file_size)
        return image && !image->build_id.at;
    return (uint64_t)image->status.st_size == module->file_size &&
           modified_ns(&image->status) == module->modified_ns;
}

char *image_real_path(const struct image *image)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", image->file.fd);
    ssize_t size = readlink(link, path, sizeof path);
    return size > 0 ? xstrndup(path, size) : xstrdup(image->path);
}

bool image_was_overwritten(struct image *image)
{
    struct stat now;
    if (image->file.fd < 0 || fstat(image->file.fd, &now) != 0)
        return false;
    if (now.st_size != image->status.st_size)
        return true;
    /* libelf has its own copy of a note that is not aligned. */
    struct cursor id = copy_part(&image->file, (uintptr_t)image->build_id.at - (uintptr_t)image->file.bytes,
                                 cursor_left(&image->build_id));
    uint8_t id_now[64];
    size_t size = copy_stream(&image->file, &id, id_now, sizeof id_now);
    return size ? memcmp(id_now, image->build_id.at, size) != 0
                : modified_ns(&now) != modified_ns(&image->status);
}

enum symbol_quality image_quality(const struct image *image)
{
    struct section found;
    if (image_find_section(image, ".debug_info", &found) || image_find_section(image, ".zdebug_info", &found))
        return SYMBOL_DEBUG;
    if (image_find_section(image, ".symtab", &found))
        return SYMBOL_TABLE;
    return image ? SYMBOL_EXPORTED : SYMBOL_NOTHING;
}

bool image_next_section(const struct image *image, struct section *section)
{
    size_t names;
    if (!image || elf_getshdrstrndx(image->elf, &names) != 0)
        return false;
    while ((section->handle = elf_nextscn(image->elf, section->handle)))
        if (gelf_getshdr(section->handle, &section->header) &&
            (section->name = elf_strptr(image->elf, names, section->header.sh_name)))
            return true;
    return false;
}

bool image_find_section(const struct image *image, const char *name, struct section *section)
{
    for (*section = (struct section){ 0 }; image_next_section(image, section);)
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    return false;
}

Elf_Data *image_data(struct image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return NULL;
    read_part(image, header.sh_offset, header.sh_size);
    return elf_getdata(section, NULL);
}

struct cursor image_bytes(struct image *image, const char *name)
{
    struct section section;
    Elf_Data *data = image_find_section(image, name, &section) ? image_data(image, section.handle) : NULL;
    return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){ 0 };
}

bool image_symbols(struct image *image, const char *name, struct symbol_table *table)
{
    struct section section;
    if (!image || !image_find_section(image, name, &section))
        return false;
    Elf_Data *entries = image_data(image, section.handle);
    Elf_Data *names = image_data(image, elf_getscn(image->elf, section.header.sh_link));
    if (!entries || entries->d_type != ELF_T_SYM || !names || !names->d_buf || !names->d_size ||
        ((const char *)names->d_buf)[names->d_size - 1])
        return false;
    *table = (struct symbol_table){ entries->d_buf, entries->d_size / sizeof(Elf64_Sym), names->d_buf,
                                    names->d_size, section.header.sh_type };
    return true;
}
