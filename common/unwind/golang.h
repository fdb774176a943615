/* golang.h: tables.h for Go's code, which has no .eh_frame. Signal-safe, for one thread at a time. */
#pragma once

#include "common/unwind/tables.h"

/* Go's runtime alone is larger, and all of a module's Go code is in one piece. */
enum { GOLANG_LEAST_CODE = 128 * 1024 };

/* RULE_UNKNOWN if the code is not Go's. The first call for a module searches its data. */
union rule golang_rule(struct image *image, uintptr_t pc);

/* Takes the step for which golang_rule() gave RULE_FULL_STEP. The caller may be on another stack. */
bool golang_step(struct image *image, struct reader *stack, struct registers *frame);
