/* terminal.h: what an output stream can show, and the command's lines on stderr. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN };

struct terminal {
    FILE *out;
    bool colour;   /* Only on a terminal, and not with NO_COLOR. */
    size_t width;  /* The terminal's, or COLUMNS. SIZE_MAX for a file or a pipe: nothing is cut there. */
    size_t height; /* The terminal's, or else 24. */
};

struct terminal terminal_of(FILE *out);

/* Sets the style of what is printed next. Go back to STYLE_PLAIN before the line ends. */
void terminal_style(const struct terminal *terminal, enum style style);

/* The style ends with the text, or before its line end. */
void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One cleaned line on stderr, after "ringprof: ". */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
