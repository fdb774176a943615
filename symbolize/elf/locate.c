#include "symbolize/elf/locate.h"

#include <elfutils/libdwelf.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "symbolize/elf/server.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

enum { BUILD_ID_MAX_BYTES = 64 };

struct hunt {
    struct symbol_module module;
    char folder[PATH_MAX];      /* The module's, as it was loaded. */
    char real_folder[PATH_MAX]; /* Where its file is: past links, and seen from outside a chroot. */
    const char *link;           /* The name that the module gives for the file. */
    GElf_Word link_checksum;
    bool takes_any; /* A dwz file may hold only strings. */
    struct image *best;
    enum symbol_quality quality;
};

static bool is_same_build(const struct hunt *hunt, const struct image *image)
{
    if (hunt->module.build_id_size)
        return image_is_module(image, &hunt->module);
    size_t size;
    const char *bytes = elf_rawfile(image->elf, &size);
    return hunt->link && bytes && crc32_gzip_refl(0, (const uint8_t *)bytes, size) == hunt->link_checksum;
}

static void consider(struct hunt *hunt, struct image *image)
{
    if (!image)
        return;
    enum symbol_quality quality = hunt->takes_any ? SYMBOL_DEBUG : image_quality(image);
    if (quality > hunt->quality && is_same_build(hunt, image)) {
        image_close(hunt->best);
        hunt->best = image;
        hunt->quality = quality;
    } else {
        image_close(image);
    }
}

__attribute__((format(printf, 2, 3))) static void try_path(struct hunt *hunt, const char *format, ...)
{
    if (hunt->quality == SYMBOL_DEBUG)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *path = text_vformat(format, arguments);
    va_end(arguments);
    consider(hunt, image_open(path));
    free(path);
}

static void try_folder(struct hunt *hunt, const char *root)
{
    const struct symbol_module *module = &hunt->module;
    if (module->build_id_size && module->build_id_size <= BUILD_ID_MAX_BYTES) {
        char hex[2 * BUILD_ID_MAX_BYTES + 1];
        for (size_t i = 0; i < module->build_id_size; i++)
            sprintf(hex + 2 * i, "%02x", module->build_id[i]);
        try_path(hunt, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2);
    }
    if (hunt->link) {
        try_path(hunt, "%s/%s/%s", root, hunt->real_folder, hunt->link);
        try_path(hunt, "%s/%s/%s", root, hunt->folder, hunt->link);
        try_path(hunt, "%s/%s", root, lbasename(hunt->link));
    }
    try_path(hunt, "%s/%s.debug", root, module->path);
    try_path(hunt, "%s/%s", root, module->path);
    try_path(hunt, "%s/%s.debug", root, lbasename(module->path));
    try_path(hunt, "%s/%s", root, lbasename(module->path));
    try_path(hunt, "%s", root); /* The user may have given the file for its folder. */
}

static void try_beside(struct hunt *hunt, const char *folder)
{
    try_path(hunt, "%s/%s", hunt->link[0] == '/' ? "" : folder, hunt->link);
    try_path(hunt, "%s/.debug/%s", folder, hunt->link);
}

static void copy_folder(char folder[PATH_MAX], const char *path)
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(lbasename(path) - path), path);
}

static struct image *try_everywhere(struct hunt *hunt, const struct image *linker,
                                    const struct symbol_search *search, struct error *problem)
{
    char *real = hunt->link ? image_real_path(linker) : NULL;
    copy_folder(hunt->folder, hunt->module.path);
    copy_folder(hunt->real_folder, real ?: hunt->module.path);
    free(real);
    for (const char *const *root = search->debug_dirs; root && *root; root++)
        try_folder(hunt, *root);
    if (hunt->link) {
        try_beside(hunt, hunt->real_folder);
        try_beside(hunt, hunt->folder);
    }
    try_folder(hunt, SYSTEM_FOLDER);
    if (search->debuginfod && hunt->quality < SYMBOL_DEBUG)
        consider(hunt, server_fetch(hunt->module.build_id, hunt->module.build_id_size, problem));
    return hunt->best;
}

struct image *locate_debug_file(const struct symbol_module *module, const struct image *binary,
                                const struct symbol_search *search, struct error *problem)
{
    struct hunt hunt = { .module = *module, .quality = image_quality(binary) };
    if (binary)
        hunt.link = dwelf_elf_gnu_debuglink(binary->elf, &hunt.link_checksum);
    return try_everywhere(&hunt, binary, search, problem);
}

struct image *locate_shared_file(const struct image *debug, const struct symbol_search *search,
                                 struct error *problem)
{
    struct cursor id = image_bytes(debug, ".gnu_debugaltlink");
    const char *link = cursor_string(&id);
    if (!cursor_left(&id))
        return NULL;

    struct hunt hunt = {
        .module = { .path = debug->path, .build_id = id.at, .build_id_size = cursor_left(&id) },
        .link = link,
        .takes_any = true,
    };
    return try_everywhere(&hunt, debug, search, problem);
}
