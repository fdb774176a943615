/* screen.h: collects lines, and leaves out those that matter least until the rest fit on one screen. */
#pragma once

#include "common/base/array.h"
#include "report/text/terminal.h"

struct screen_line {
    size_t start, size; /* In `text`, with the line end. */
    size_t height;      /* A long line wraps. */
    unsigned spare;
};

struct screen {
    struct terminal terminal; /* Print to this. */
    FILE *out;
    char *text;
    size_t size, marked;
    ARRAY(struct screen_line) lines;
};

/* The screen must not move until screen_close(). */
void screen_open(struct screen *screen, FILE *out);

/* Says how well the lines printed since the last mark can be spared: the first by `spare`, and each later one
 * by `step` more. Those with the highest number go first, all together. 0 always stays. */
void screen_mark(struct screen *screen, unsigned spare, unsigned step);

/* Prints the marked lines: as many as fit in `height`, in one write. */
void screen_print(struct screen *screen, size_t height);
void screen_close(struct screen *screen);
