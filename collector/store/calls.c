#include "collector/store/calls.h"

#include "collector/store/modules.h"
#include "collector/store/stacks.h"

struct calls calls;

static struct idmap ids;

static bool is_native(uint32_t location)
{
    uint32_t module = stacks.locations.items[location].module;
    return module && module_get(module)->identity.kind <= SYMBOL_VDSO;
}

static bool is_hook(uint32_t id)
{
    const struct location *location = &stacks.locations.items[id];
    return !id || (!location->module && location->address == MARKER_RINGPROF);
}

bool call_opens_region(uint32_t callee)
{
    const struct location *location = &stacks.locations.items[callee];
    return callee && !location->module &&
           (location->address == MARKER_REGION || location->address == MARKER_BARRIER);
}

uint32_t call_find(uint32_t caller, uint32_t callee)
{
    uint32_t id = idmap_get(&ids, caller, callee);
    if (id || !is_native(caller) || !(is_native(callee) || is_hook(callee) || call_opens_region(callee)))
        return id;
    array_push(&calls.all, (struct call){ .caller = caller, .callee = callee });
    return *idmap_at(&ids, caller, callee) = calls.all.count;
}
