/* rebind.h: leads to our hooks the calls that no exported name can catch.
 *
 * A library that is loaded with RTLD_DEEPBIND finds libc before us. And an allocator's own functions, such as
 * sdallocx(), cannot be exported: programs look for those names to learn which allocator they have. So the
 * definition itself is changed, in the symbol table of its module, to a hook that calls that very function.
 * The loader then binds as it always does, and only the GOT entries that it has bound already need rewriting.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before these modes are recorded. Unless they include allocations, the work waits for the first dlopen(). */
void rebind_prepare(uint32_t modes);

/* After the loader has relocated new modules, and before their constructors run. */
void rebind_after_load(void);

void rebind_after_unload(void);

/* Whether the code belongs to an allocator's library, other than libc. Signal-safe. */
bool rebind_is_allocator(const void *code);
