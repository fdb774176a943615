/* error.h: one line that says what failed, on what, and why. Functions return it; commands print it once. */
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

/* Returns false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "PREFIX: " before the message. */
void error_prefix(struct error *err, const char *prefix);
