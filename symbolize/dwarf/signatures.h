/* signatures.h: what a function's types say about whether it may be an allocator's wrapper. */
#pragma once

#include "symbolize/dwarf/files.h"
#include "symbolize/support/types.h"

enum symbol_signature signature_of(struct dwarf_files *files, Dwarf_Die *declaration);
