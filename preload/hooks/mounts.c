/* mounts.c: the collector keeps programs and libraries open for a while after their last use, to name their
 * code. That must not keep a file system from being unmounted. */
#include "preload/next.h"
#include "preload/state.h"

#include <errno.h>

static bool ask_collector(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_done = socket_request(session.text, CONTROL_CLOSE_UNUSED, NULL) == 0;
    pthread_setcancelstate(cancel_state, NULL);
    errno = EBUSY;
    return is_done;
}

EXPORT int umount2(const char *path, int flags)
{
    process_modes();
    int result = next.umount2(path, flags);
    bool may_be_us = result != 0 && errno == EBUSY && session.arena && !session.is_confined;
    return may_be_us && ask_collector() ? next.umount2(path, flags) : result;
}

EXPORT int umount(const char *path)
{
    return umount2(path, 0);
}
