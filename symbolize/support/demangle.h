/* demangle.h: linkage names as people read them. */
#pragma once

/* Demangles C++ and Rust. The short form has no return type, parameters or hash, and folds template arguments
 * to "<…>". The caller frees the result. */
char *symbol_name_short(const char *name);
char *symbol_name_whole(const char *name);

/* What tells C++ overloads apart, folded likewise: "(int, std::vector<…>&) const". Empty for other names. */
char *symbol_name_parameters(const char *name);
