/* variables.h: names addresses in a module's data, from its symbol table. A zeroed table has yet to be read.
 */
#pragma once

#include "common/base/intern.h"
#include "symbolize/elf/image.h"
#include "symbolize/support/spans.h"

struct variables {
    struct spans spans;
    ARRAY(const char *) names; /* In the image, by a span's item. */
    bool is_read;
};

/* Either image may be NULL. `strings` receives the name. See SYMBOL_VARIABLE. */
struct symbol_frame variables_find(struct variables *variables, struct image *binary, struct image *debug,
                                   struct intern *strings, uint64_t address);
void variables_free(struct variables *variables);
