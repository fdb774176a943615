/* symbolize.h: a module and addresses in; functions, inlined chains, files and lines out.
 * One thread at a time may use a source; different sources may be used on different threads. */
#pragma once

#include "symbolize/support/demangle.h"
#include "symbolize/support/types.h"

struct symbol_source;

/* Whether the open file is that build of the module. Quick. */
bool symbol_module_matches(const struct symbol_module *module, int fd);

/* Never fails: a module that cannot be read has quality SYMBOL_NOTHING. `fd` is the module's file, which the
 * source then owns, or -1 to look for it. Copies what it needs of its arguments. */
struct symbol_source *symbol_source_open(const struct symbol_module *module, int fd,
                                         const struct symbol_search *search);
void symbol_source_close(struct symbol_source *source); /* Accepts NULL. */

/* Quick: finds the files but reads no DWARF, so callers can ask whether naming again would gain anything. */
enum symbol_quality symbol_source_quality(struct symbol_source *source);

/* One line about a damaged file or a server that did not answer, or NULL. */
const char *symbol_source_problem(const struct symbol_source *source);

/* `frames` lasts for the call. It has one or more, innermost first; all but the last were inlined. */
typedef void symbol_receiver(void *context, size_t index, const struct symbol_frame *frames, size_t count);

/* To tell an allocator's wrapper takes far longer than to name it. While this is set, no frame is one. */
void symbol_source_skip_wrappers(struct symbol_source *source, bool skips);

static inline uint8_t symbol_count_wrappers(const struct symbol_frame *frames, size_t count)
{
    uint8_t wrappers = 0;
    while (wrappers < count && wrappers < UINT8_MAX && frames[wrappers].is_wrapper)
        wrappers++;
    return wrappers;
}

/* Of one address's frames, given that of their source. */
static inline enum symbol_quality symbol_quality_of(const struct symbol_frame *frames,
                                                    enum symbol_quality quality)
{
    return frames->is_partial ? SYMBOL_TABLE : quality;
}

/* Calls `receive` once for each address, in any order. Addresses are looked up as given: the caller has
 * already moved a return address back into its call. May be called many times on one source. */
void symbol_source_resolve(struct symbol_source *source, const uint64_t *addresses, size_t count,
                           symbol_receiver *receive, void *context);

/* An address in a module. `module` is the caller's own number for it, and is only handed back. */
struct symbol_place {
    struct symbol_source *source;
    uint32_t module;
    uint64_t address;
};

enum { SYMBOL_MOST_TAIL_CALLS = 16 };

/* `find` gives the one module whose file has that name, which must stay open until the search ends. */
struct symbol_libraries {
    bool (*find)(void *context, const char *name, struct symbol_place *library);
    void *context;
};

struct symbol_tail_call {
    struct symbol_place jump; /* Its last byte. */
    bool is_exact;            /* Otherwise only the function is certain, which has other such jumps. */
};

/* The frames that are certainly missing between two neighbours in a stack, outermost first. A callee with no
 * source is one of our hooks, or nothing. */
size_t symbol_find_tail_calls(struct symbol_place caller, struct symbol_place callee,
                              const struct symbol_libraries *libraries,
                              struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS]);

/* Likewise between the start of a function, which is in the stack already, and a hook that it jumped to. */
size_t symbol_find_later_tail_calls(struct symbol_place start, const struct symbol_libraries *libraries,
                                    struct symbol_tail_call found[SYMBOL_MOST_TAIL_CALLS]);

/* Where several functions share the callee's code, calls `receive` with its frames as they are for that
 * caller, if that is certain. `is_jump` says that the caller is a tail call. */
void symbol_choose_callee(struct symbol_place caller, bool is_jump, struct symbol_place callee,
                          symbol_receiver *receive, void *context);
