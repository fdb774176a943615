/* loader.c: follows the unloading of libraries. */
#include "preload/next.h"
#include "preload/rebind/rebind.h"
#include "preload/ring/modules.h"
#include "preload/runtimes/runtimes.h"

static void tell_unwinder(void (*function)(void))
{
    uint8_t before = inside_enter(INSIDE_US);
    function();
    inside_leave(before);
}

EXPORT int dlclose(void *handle)
{
    process_modes();
    if (!session.arena || session.is_confined)
        return next.dlclose(handle);
    tell_unwinder(unwind_before_unload);
    tell_unwinder(modules_before_unload);
    int result = next.dlclose(handle);
    tell_unwinder(unwind_after_unload);
    rebind_after_unload();
    runtimes_after_unload();
    if (process.shared)
        atomic_fetch_add(&process.shared->unloads, 1);
    return result;
}
