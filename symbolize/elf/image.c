#include "symbolize/elf/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MINI_DEBUG_INFO_MAX_BYTES = 1 << 28 };

static struct image *create(const char *path, int fd)
{
    elf_version(EV_CURRENT);
    struct image *image = xcalloc(1, sizeof *image);
    image->path = xstrdup(path);
    image->fd = fd;
    return image;
}

static struct image *finish(struct image *image)
{
    const char *identity = elf_getident(image->elf, NULL);
    if (elf_kind(image->elf) != ELF_K_ELF || identity[EI_CLASS] != ELFCLASS64 ||
        identity[EI_DATA] != ELFDATA2LSB) {
        image_close(image);
        return NULL;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);
    if (size > 0) {
        array_push(&image->buffers, xmemdup(id, size, size));
        image->build_id = cursor_over(image->buffers.items[image->buffers.count - 1], size);
        image->mapped_build_id = id;
    }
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
    if (fstat(fd, &image->status) == 0 && S_ISREG(image->status.st_mode))
        image->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    return finish(image);
}

static struct image *of_buffer(const char *path, char *buffer, size_t size)
{
    struct image *image = create(path, -1);
    array_push(&image->buffers, buffer);
    image->elf = elf_memory(buffer, size);
    return finish(image);
}

struct image *image_of_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return of_buffer("[vdso]", xmemdup(header, size, size), size);
}

struct image *image_of_mini_debug_info(const struct image *outer)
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
    return of_buffer(outer->path, plain.items, result == LZMA_STREAM_END ? plain.count : 0);
}

void image_close(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    if (image->fd >= 0)
        close(image->fd);
    array_each(buffer, &image->buffers)
        free(*buffer);
    array_free(&image->buffers);
    free(image->path);
    free(image);
}

static bool image_has_build_id(const struct image *image, const void *id, size_t size)
{
    return image && size && cursor_left(&image->build_id) == size &&
           memcmp(image->build_id.at, id, size) == 0;
}

static uint64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;
}

bool image_is_module(const struct image *image, const struct symbol_module *module)
{
    if (module->build_id_size)
        return image_has_build_id(image, module->build_id, module->build_id_size);
    if (!image || !module->file_size)
        return image && !image->build_id.at;
    return (uint64_t)image->status.st_size == module->file_size &&
           modified_ns(&image->status) == module->modified_ns;
}

char *image_real_path(const struct image *image)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", image->fd);
    ssize_t size = readlink(link, path, sizeof path);
    return size > 0 ? xstrndup(path, size) : xstrdup(image->path);
}

bool image_was_overwritten(const struct image *image)
{
    struct stat now;
    if (!image || image->fd < 0 || fstat(image->fd, &now) != 0)
        return false;
    if (now.st_size != image->status.st_size)
        return true;
    return image->build_id.at
               ? !image_has_build_id(image, image->mapped_build_id, cursor_left(&image->build_id))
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

struct cursor image_bytes(const struct image *image, const char *name)
{
    struct section section;
    Elf_Data *data = image_find_section(image, name, &section) ? elf_getdata(section.handle, NULL) : NULL;
    return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){ 0 };
}
