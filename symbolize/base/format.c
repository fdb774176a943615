/* format.c: takes the place of libiberty's xasprintf() and xvasprintf(). Those size their buffer with a
 * parser of their own, which does not know %z or %t and so reads the wrong arguments. */
#include "symbolize/base/array.h"

#include <stdarg.h>
#include <stdio.h>

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        xmalloc_failed(0);
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
