/* text.h: makes untrusted bytes safe to show, and fits them to columns. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns valid UTF-8 that no terminal acts on: a line end becomes "_", and each byte of any other control
 * character or of invalid UTF-8 becomes "\xNN". The caller frees the result. */
char *text_clean(const char *text, size_t size);
bool text_is_clean(const char *text, size_t size);

/* Two digits a byte. The caller frees the result. */
char *text_hex(const void *bytes, size_t size);

/* The rest take clean text. */
size_t text_width(const char *text); /* In terminal columns. */

/* Prints at most `width` columns, with "…" in place of the middle if it is longer. Returns the columns used.
 */
size_t text_print_fitted(FILE *out, const char *text, size_t width);

const char *path_last_part(const char *path);
