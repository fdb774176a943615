/* index.h: makes the .eh_frame_hdr that the linker leaves out of a static program. */
#pragma once

#include "common/format/format.h"

/* Made once, to lie at that one of the file's addresses. Empty if the module has no tables. */
struct bytes index_of_module(uint32_t module, uint64_t address);
