/* bounds.h: where each function starts and ends, from the unwind tables that stripping leaves in place. */
#pragma once

#include "symbolize/elf/image.h"
#include "symbolize/support/spans.h"

void bounds_read(struct image *binary, struct spans *bounds);
