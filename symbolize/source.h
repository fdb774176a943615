/* source.h: what a symbol_source tells the rest of symbolize/. */
#pragma once

#include "symbolize/elf/symbols.h"
#include "symbolize/symbolize.h"

/* The file that has the module's code, or NULL. The source owns it. */
struct image *symbol_source_code(struct symbol_source *source);

struct extent symbol_source_extent(struct symbol_source *source, uint64_t address);
