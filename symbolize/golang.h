/* golang.h: names Go's code from the runtime's own table, which stripping leaves. */
#pragma once

#include "common/base/intern.h"
#include "symbolize/support/copy.h"
#include "symbolize/support/types.h"

struct golang;

/* NULL if the ELF file has no such table. It and `strings`, which receives all names, must outlive the
 * result. */
struct golang *golang_create(struct copy *file, struct intern *strings);
void golang_destroy(struct golang *golang); /* Accepts NULL. */

/* Innermost first, until the next call. Returns how many: 0 if the code is not Go's. */
size_t golang_find(struct golang *golang, uint64_t address, const struct symbol_frame **frames);
