#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return false;
}

void error_prefix(struct error *err, const char *prefix)
{
    struct error cause = *err;
    error_set(err, "%s: %s", prefix, cause.message);
}
