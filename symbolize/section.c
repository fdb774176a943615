#include "symbolize/section.h"

#include <fcntl.h>

#include "symbolize/dwarf/sections.h"
#include "symbolize/elf/locate.h"

static struct whole_section read_from(struct image *image, const char *name)
{
    char old_name[32];
    snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    struct section section;
    if (!image_find_section(image, name, &section) && !image_find_section(image, old_name, &section))
        return (struct whole_section){ 0 };
    struct sections sections;
    struct cursor in = sections_open_one(&sections, image, &section);
    size_t size = cursor_left(&in);
    struct whole_section whole = { size ? xmemdup(in.at, size, size) : NULL, size, section.header.sh_addr };
    sections_close(&sections);
    return whole;
}

struct whole_section section_read_whole(const struct symbol_module *module, int fd, const char *name)
{
    struct image *binary = fd < 0 ? NULL : image_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), module->path);
    struct whole_section whole = read_from(binary, name);
    if (binary && !whole.bytes && strncmp(name, ".debug_", 7) == 0 && image_quality(binary) < SYMBOL_DEBUG) {
        struct image *separate =
            locate_debug_file(module, binary, &(struct symbol_search){ 0 }, &(struct error){ 0 });
        whole = read_from(separate, name);
        image_close(separate);
    }
    image_close(binary);
    return whole;
}
