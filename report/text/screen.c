#include "report/text/screen.h"

#include "report/text/text.h"

#include <limits.h>
#include <sys/param.h>

void screen_open(struct screen *screen, FILE *out)
{
    *screen = (struct screen){ .terminal = terminal_of(out), .out = out };
    if (!(screen->terminal.out = open_memstream(&screen->text, &screen->size)))
        xmalloc_failed(0);
}

/* Names are clean, so every escape code is one of terminal_style()'s. */
static size_t shown_width(const char *line, size_t size)
{
    char *copy = xstrndup(line, size);
    size_t width = text_width(copy);
    for (const char *code = copy; (code = strchr(code, '\033')); code++)
        width -= strcspn(code, "m") + 1;
    free(copy);
    return width;
}

void screen_mark(struct screen *screen, unsigned spare, unsigned step)
{
    fflush(screen->terminal.out);
    for (const char *end; (end = strchr(screen->text + screen->marked, '\n')); spare += step) {
        size_t size = end - screen->text - screen->marked;
        size_t width = shown_width(screen->text + screen->marked, size) ?: 1;
        array_push(&screen->lines, (struct screen_line){ screen->marked, size + 1,
                                                         (width - 1) / screen->terminal.width + 1, spare });
        screen->marked += size + 1;
    }
}

/* The highest `spare` that is kept. */
static unsigned choose_limit(const struct screen *screen, size_t height)
{
    for (unsigned limit = UINT_MAX;;) {
        size_t used = 0;
        unsigned highest = 0;
        array_each(line, &screen->lines) {
            if (line->spare <= limit) {
                used += line->height;
                highest = MAX(line->spare, highest);
            }
        }
        if (used <= height || !highest)
            return highest;
        limit = highest - 1;
    }
}

void screen_print(struct screen *screen, size_t height)
{
    unsigned limit = choose_limit(screen, height);
    size_t kept = 0;
    array_each(line, &screen->lines) {
        if (line->spare <= limit) {
            memmove(screen->text + kept, screen->text + line->start, line->size);
            kept += line->size;
        }
    }
    fwrite(screen->text, 1, kept, screen->out);
}

void screen_close(struct screen *screen)
{
    fclose(screen->terminal.out);
    free(screen->text);
    array_free(&screen->lines);
}
