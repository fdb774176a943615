#include "collector/store/scripts.h"

#include "collector/store/names.h"
#include "collector/store/stacks.h"
#include "common/runtimes/runtime.h"
#include "symbolize/scopes.h"

#include <sys/param.h>

void scripts_define(uint64_t frame, const void *bytes, size_t size)
{
    uint32_t id = frame_is_of_runtime(frame) ? stack_locate_frame(frame) : 0;
    if (!id || stacks.locations.items[id].naming.frame_count)
        return;
    struct runtime_place place;
    size = MIN(size, sizeof place - 2);
    memcpy(&place, bytes, size);
    memset((char *)&place + size, 0, 2);
    const char *file = place.text + strlen(place.text) + 1;
    char *whole = place.is_bare ? scopes_qualify(file, place.first_line, place.text) : NULL;
    struct symbol_frame named = { .name = whole ?: place.text,
                                  .file = file,
                                  .line = place.line,
                                  .function_file = file,
                                  .function_line = place.first_line ?: 1 };
    names_give(id, SYMBOL_DEBUG, &named, 1);
    free(whole);
}
