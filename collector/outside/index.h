/* index.h: what a module's sections tell and its segments do not. */
#pragma once

#include "common/unwind/entries.h"

bool module_is_go(uint32_t module);

/* Its headers are allocated. There are none if the file cannot be read. */
struct segments module_read_segments(uint32_t module);

/* Quick: whether its .eh_frame_hdr is missing, or has far too few entries for its code. */
bool module_lacks_tables(uint32_t module);

/* Of its .debug_frame, which may be in a separate file, and of an .eh_frame that has no index. Made once.
 * Empty if there is neither. */
struct supplement supplement_of_module(uint32_t module);
