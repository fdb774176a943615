/* tables.h: what the unwind tables say about another process's code. They are read from the modules' files,
 * and each answer is kept for all processes. A `pc` is one past the instruction. `code` may be NULL. */
#pragma once

#include "collector/outside/target.h"

/* Lasts until the next call. NULL if there is no file to read. */
struct image *code_image(const struct code *code);

union rule code_rule(const struct code *code, uint64_t pc);

/* Its start is 0 if it has no table. */
struct function code_function(const struct code *code, uint64_t pc);

/* Sets the module and the segments, given the mapping. */
void code_describe_vdso(struct code *code);

/* Of the tables that the process has registered. Lasts until the next call. NULL if it cannot have any. */
struct image *target_registered_image(struct target *target);

/* The first two, by address. See target_code(). */
union rule target_rule(struct target *target, uint64_t pc, bool is_certain);
struct function target_function(struct target *target, uint64_t pc);
