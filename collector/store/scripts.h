/* scripts.h: the names of interpreted code, which come from its process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Says what a runtime's frame stands for, before or after its use. `bytes` are the start of a struct
 * runtime_place, and are not trusted. */
void scripts_define(uint64_t frame, const void *bytes, size_t size);
