/* headers.h: section headers for a file that has none, made from what the loader reads. */
#pragma once

#include "symbolize/support/copy.h"

/* Writes them after the copy's end, and points its ELF header there. Returns the size that libelf must see.
 */
size_t headers_make_up(struct copy *file);
