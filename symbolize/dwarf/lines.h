/* lines.h: one unit's table of files and lines. libdw's reader merges the rows of functions that the linker
 * dropped with those of real code at the same low addresses, and cannot read the files without all rows. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/dwarf/sections.h"

struct lines;

/* Reads only the files. A damaged table is empty. `folder` is the compiler's, and may be NULL. Paths go
 * into `strings`. */
struct lines *lines_create(struct sections *sections, uint64_t offset, const char *folder,
                           struct intern *strings);
void lines_destroy(struct lines *lines);

const char *lines_file(struct lines *lines, uint64_t index); /* NULL: there is no such file. */

/* Sets the frame's file and line, and returns true, if the table has the address. Where folded functions each
 * have rows for it, the frame's `function_file` and `function_line` choose. */
bool lines_find(struct lines *lines, uint64_t address, struct symbol_frame *frame);

/* The same table with the first of each address's rows, and not the last. At a function's entry, that is the
 * function's own line. It lasts as long as `lines`. */
struct lines *lines_of_first_rows(struct lines *lines);
