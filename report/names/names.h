/* names.h: what functions are called in a report. */
#pragma once

#include "report/model/profile.h"

/* Names each location that the files left unnamed or that can now be named better, and then sets every
 * function's `name` and `origins`. Afterwards every location has at least one frame. `ask_servers` is about
 * debuginfod's, and `raw` keeps names whole. */
void names_prepare(struct profile *profile, const word_list *debug_dirs, bool ask_servers, bool raw);

/* A name gains parameters or a file only in a profile that has a namesake. Where both profiles have a symbol,
 * this gives it the longer of its two names in both, so that rows and filters agree. */
void names_share(struct profile *one, struct profile *other);

/* By function: 0 if no location has it, which naming again leaves behind. The caller frees the result. */
enum { USE_INLINED = 1, USE_CALLED = 2 };
uint8_t *names_find_uses(const struct profile *profile);

/* The last step of names_prepare(). Moves the frames of a function's copies (inlined, instantiated, in
 * several modules or builds) to one of them. Then adds to the names that different functions share the least
 * that tells them apart: parameters, the file, the line. Every function must have its `name` and `origins`;
 * `raw` says that names are whole. */
void distinct_functions(struct profile *profile, bool raw);

/* A step of names_prepare(). Puts back the frames that tail calls dropped, and gives shared code the name
 * that its caller used. Every location must have frames. */
void restore_calls(struct profile *profile, const struct symbol_search *search);

/* A step of names_prepare(). Says what each wait was for, and unless `raw`, ends the stacks of Rust's waits
 * at the function that the user called. Every function must have its `name` and `origins`. */
void name_waits(struct profile *profile, bool raw);

/* The step after that. Where locks were recorded, the waits for those that no hook has timed become costs. */
void estimate_locks(struct profile *profile);

/* A step of names_prepare(). Takes an interpreter's own frames out of each stack that has interpreted ones,
 * and ends its waits for the GIL with that marker. Every function must have its `name`. */
void fold_interpreters(struct profile *profile);
