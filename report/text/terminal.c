#include "report/text/terminal.h"

#include "common/base/array.h"
#include "report/text/progress.h"
#include "report/text/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 40, USUAL_WIDTH = 80, USUAL_HEIGHT = 24 };

struct terminal terminal_of(FILE *out)
{
    struct terminal terminal = { .out = out, .width = SIZE_MAX, .height = USUAL_HEIGHT };
    if (!isatty(fileno(out)))
        return terminal;
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM"), *columns = getenv("COLUMNS");
    terminal.colour = !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);

    struct winsize size = { 0 };
    ioctl(fileno(out), TIOCGWINSZ, &size);
    terminal.height = size.ws_row ?: USUAL_HEIGHT;
    long width = columns ? strtol(columns, NULL, 10) : 0;
    if (width <= 0)
        width = size.ws_col ?: USUAL_WIDTH;
    terminal.width = width < NARROWEST ? NARROWEST : width;
    return terminal;
}

void terminal_style(const struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "0",  [STYLE_BOLD] = "1",    [STYLE_DIM] = "2",   [STYLE_RED] = "31",
        [STYLE_GREEN] = "32", [STYLE_YELLOW] = "33", [STYLE_CYAN] = "36",
    };
    if (terminal->colour)
        fprintf(terminal->out, "\033[%sm", codes[style]);
}

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    size_t size = strcspn(text, "\n");
    terminal_style(terminal, style);
    fwrite(text, 1, size, terminal->out);
    terminal_style(terminal, STYLE_PLAIN);
    fputs(text + size, terminal->out);
    free(text);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_vformat(format, arguments);
    va_end(arguments);
    char *clean = text_clean(line, strlen(line));
    progress_end();
    fprintf(stderr, "ringprof: %s\n", clean);
    free(clean);
    free(line);
}
