#include "symbolize/elf/locate.h"

#include <elfutils/libdwelf.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "symbolize/elf/server.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

enum { BUILD_ID_MAX_BYTES = 64 };

struct lookup {
    struct symbol_module module;
    char folder[PATH_MAX];      /* The module's, as it was loaded. */
    char real_folder[PATH_MAX]; /* Where its file is: past links, and seen from outside a chroot. */
    const char *link;           /* The name that the module gives for the file. */
    GElf_Word link_checksum;
    bool takes_any; /* A dwz file may hold only strings. */
    struct image *best;
    enum symbol_quality quality;
};

static bool is_same_build(const struct lookup *lookup, struct image *image)
{
    if (lookup->module.build_id_size)
        return image_is_module(image, &lookup->module);
    if (!lookup->link)
        return false;
    uint8_t block[1 << 15];
    uint32_t checksum = 0;
    struct cursor rest = copy_part(&image->file, 0, image->file.size);
    for (size_t size; (size = copy_stream(&image->file, &rest, block, sizeof block));)
        checksum = crc32_gzip_refl(checksum, block, size);
    return checksum == lookup->link_checksum;
}

static void consider(struct lookup *lookup, struct image *image)
{
    if (!image)
        return;
    enum symbol_quality quality = lookup->takes_any ? SYMBOL_DEBUG : image_quality(image);
    if (quality > lookup->quality && is_same_build(lookup, image)) {
        image_close(lookup->best);
        lookup->best = image;
        lookup->quality = quality;
    } else {
        image_close(image);
    }
}

__attribute__((format(printf, 2, 3))) static void try_path(struct lookup *lookup, const char *format, ...)
{
    if (lookup->quality == SYMBOL_DEBUG)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *path = text_vformat(format, arguments);
    va_end(arguments);
    consider(lookup, image_open(path));
    free(path);
}

static void try_folder(struct lookup *lookup, const char *root)
{
    const struct symbol_module *module = &lookup->module;
    if (module->build_id_size && module->build_id_size <= BUILD_ID_MAX_BYTES) {
        char hex[2 * BUILD_ID_MAX_BYTES + 1];
        for (size_t i = 0; i < module->build_id_size; i++)
            sprintf(hex + 2 * i, "%02x", module->build_id[i]);
        try_path(lookup, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2);
    }
    if (lookup->link) {
        try_path(lookup, "%s/%s/%s", root, lookup->real_folder, lookup->link);
        try_path(lookup, "%s/%s/%s", root, lookup->folder, lookup->link);
        try_path(lookup, "%s/%s", root, lbasename(lookup->link));
    }
    try_path(lookup, "%s/%s.debug", root, module->path);
    try_path(lookup, "%s/%s", root, module->path);
    try_path(lookup, "%s/%s.debug", root, lbasename(module->path));
    try_path(lookup, "%s/%s", root, lbasename(module->path));
    try_path(lookup, "%s", root); /* The user may have given the file for its folder. */
}

static void try_beside(struct lookup *lookup, const char *folder)
{
    try_path(lookup, "%s/%s", lookup->link[0] == '/' ? "" : folder, lookup->link);
    try_path(lookup, "%s/.debug/%s", folder, lookup->link);
}

static void copy_folder(char folder[PATH_MAX], const char *path)
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(lbasename(path) - path), path);
}

static struct image *try_everywhere(struct lookup *lookup, struct image *linker,
                                    const struct symbol_search *search, struct error *problem)
{
    char *real = lookup->link ? image_real_path(linker) : NULL;
    copy_folder(lookup->folder, lookup->module.path);
    copy_folder(lookup->real_folder, real ?: lookup->module.path);
    free(real);
    for (const char *const *root = search->debug_dirs; root && *root; root++)
        try_folder(lookup, *root);
    if (lookup->link) {
        try_beside(lookup, lookup->real_folder);
        try_beside(lookup, lookup->folder);
    }
    try_folder(lookup, SYSTEM_FOLDER);
    if (search->debuginfod && lookup->quality < SYMBOL_DEBUG)
        consider(lookup, server_fetch(lookup->module.build_id, lookup->module.build_id_size, problem));
    return lookup->best;
}

struct image *locate_debug_file(const struct symbol_module *module, struct image *binary,
                                const struct symbol_search *search, struct error *problem)
{
    struct lookup lookup = { .module = *module, .quality = image_quality(binary) };
    if (image_bytes(binary, ".gnu_debuglink").at)
        lookup.link = dwelf_elf_gnu_debuglink(binary->elf, &lookup.link_checksum);
    return try_everywhere(&lookup, binary, search, problem);
}

struct image *locate_shared_file(struct image *debug, const struct symbol_search *search,
                                 struct error *problem)
{
    struct cursor id = image_bytes(debug, ".gnu_debugaltlink");
    const char *link = cursor_string(&id);
    if (!cursor_left(&id))
        return NULL;

    struct lookup lookup = {
        .module = { .path = debug->path, .build_id = id.at, .build_id_size = cursor_left(&id) },
        .link = link,
        .takes_any = true,
    };
    return try_everywhere(&lookup, debug, search, problem);
}

static struct image *open_package(const char *folder, const char *path)
{
    size_t size = strlen(path), suffix = strlen(".debug");
    size -= size > suffix && strcmp(path + size - suffix, ".debug") == 0 ? suffix : 0;
    char *whole = text_format("%s%s%.*s.dwp", folder, *folder ? "/" : "", (int)size, path);
    struct image *image = image_open(whole);
    free(whole);
    return image;
}

struct image *locate_package(const char *path, const struct image *debug, const struct symbol_search *search)
{
    /* A split unit's addresses stay in the module. */
    if (!image_find_section(debug, ".debug_addr", &(struct section){ 0 }) &&
        !image_find_section(debug, ".zdebug_addr", &(struct section){ 0 }))
        return NULL;
    struct image *found = NULL;
    for (const char *const *root = search->debug_dirs; !found && root && *root; root++)
        found = open_package(*root, lbasename(path)) ?: open_package(*root, path);
    char *real = image_real_path(debug);
    found = found ?: open_package("", real) ?: open_package("", path) ?: open_package(SYSTEM_FOLDER, path);
    free(real);
    return found;
}
