/* demangle.h: linkage names as people read them. */
#pragma once

#include <stdbool.h>

/* Demangles C++ and Rust. The short form has no return type, parameters or hash, and folds template arguments
 * to "<…>". The caller frees the result. */
char *symbol_name_short(const char *name);
char *symbol_name_whole(const char *name);

/* What tells C++ overloads apart, folded likewise: "(int, std::vector<…>&) const". Empty for other names. */
char *symbol_name_parameters(const char *name);

/* The name that a function is declared by, without its scope. */
char *symbol_name_own(const char *name);

static inline bool symbol_name_is_mangled(const char *name)
{
    return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Code that several functions share has the linkage name "a or b (shared code)". */
#define SHARED_SEPARATOR " or "
#define SHARED_SUFFIX " (shared code)"
bool symbol_name_is_shared(const char *name);
