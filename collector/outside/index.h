/* index.h: what a module's sections tell and its segments do not. */
#pragma once

#include "common/format/format.h"

bool module_is_go(uint32_t module);

/* The .eh_frame_hdr that the linker leaves out of a static program. Made once, to lie at that one of the
 * file's addresses. Empty if the module has no tables. */
struct bytes index_of_module(uint32_t module, uint64_t address);
