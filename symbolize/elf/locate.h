/* locate.h: finds a module's separate debug information. Never returns a file of another build. */
#pragma once

#include "common/base/error.h"
#include "symbolize/elf/image.h"

/* The best file that has more to offer than `binary`, which may be NULL. NULL if there is none. */
struct image *locate_debug_file(const struct symbol_module *module, struct image *binary,
                                const struct symbol_search *search, struct error *problem);

/* The first .dwp file that has the module's name, or that of its debug file. Its units are yet to be checked.
 */
struct image *locate_package(const char *path, const struct image *debug, const struct symbol_search *search);

/* The file into which dwz moved what `debug` shares with others. */
struct image *locate_shared_file(struct image *debug, const struct symbol_search *search,
                                 struct error *problem);
