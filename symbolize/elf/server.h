/* server.h: fetches debug information from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "common/base/error.h"
#include "symbolize/elf/image.h"

/* Returns NULL if no server has it, and fills `problem` too if they could not be asked. After one such
 * failure this process only looks in the client's cache. */
struct image *server_fetch(const uint8_t *build_id, size_t size, struct error *problem);
