/* languages.c: the languages whose frames can be read. */
#include "common/runtimes/runtime.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

extern const struct language python_language;

const struct language *const languages[LANGUAGE_COUNT] = { [LANGUAGE_PYTHON] = &python_language };

uint64_t runtime_place_id(const struct runtime_place *place)
{
    return XXH64(place, runtime_place_bytes(place), 0) | UINT64_C(1) << 63;
}
