/* tables.h: what the unwind tables say about another process's code. They are read from the modules' files,
 * and each answer is kept for all processes. A `pc` is one past the instruction. `code` may be NULL. */
#pragma once

#include "collector/outside/target.h"

/* Lasts until the next call. NULL if there is no file to read. */
struct image *code_image(const struct code *code);

union rule code_rule(const struct code *code, uint64_t pc);

/* Its start is 0 if it has no table. */
struct function code_function(const struct code *code, uint64_t pc);
