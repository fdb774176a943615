/* calls.c: the table that ringprof.h looks for, and each thread's last error. */
#include "preload/api/api.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* Mapped at a thread's first failure. In TLS, it would come out of every thread's stack. */
enum { MESSAGE_BYTES = 4096 };

static pthread_key_t message_key;
static _Atomic bool has_key;

static void unmap_message(void *message)
{
    syscall(SYS_munmap, message, MESSAGE_BYTES);
}

static void create_key(void)
{
    has_key = pthread_key_create(&message_key, unmap_message) == 0;
}

int api_fail(const char *format, ...)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    uint8_t before = inside_enter(INSIDE_US);
    pthread_once(&once, create_key);
    char *message = has_key ? pthread_getspecific(message_key) : NULL;
    if (has_key && !message && (message = pages_map(MESSAGE_BYTES)))
        pthread_setspecific(message_key, message);
    if (message) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, MESSAGE_BYTES, format, arguments);
        va_end(arguments);
    }
    inside_leave(before);
    errno = saved_errno;
    return -1;
}

static const char *last_error(void)
{
    const char *message = has_key ? pthread_getspecific(message_key) : NULL;
    return message ? message : "";
}

EXPORT const struct ringprof_calls_ ringprof_v1 = {
    .check_mode = scope_check_mode,
    .profile = scope_call,
    .start = scope_start,
    .stop = scope_stop,
    .timer_create = registry_create,
    .timer_get = registry_get,
    .timer_start = timers_start,
    .timer_stop = timers_stop,
    .scope_enter = timers_enter_block,
    .scope_leave = timers_leave_block,
    .error = last_error,
};
