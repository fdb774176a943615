/* libunwind.h: libunwind's remote API, loaded at run time. */
#pragma once

#include "common/unwind/arch.h"

#include <libunwind.h>
#include <stdbool.h>

#ifdef RINGPROF_BUNDLE /* See packaging/bundle.sh. */
#define LIBUNWIND_FILE "libringprof-unwind.so"
#define LIBUNWIND_PREFIX RINGPROF_UNWIND_PREFIX
#else
#define LIBUNWIND_FILE ARCH_LIBUNWIND
#define LIBUNWIND_PREFIX ""
#endif

struct libunwind {
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    __typeof__(unw_reg_states_iterate) *reg_states_iterate;
    int (*search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                               void *);
    unw_addr_space_t space; /* NULL if libunwind cannot be used. */
};

/* Of tables.c. */
extern struct libunwind tables_library;
extern unw_accessors_t tables_accessors;

/* The first of two calls that fill in `tables_library`. Neither is signal-safe. */
bool libunwind_open(const char *file);

/* Before 1.8, libunwind calls mincore() here, and opens a pipe for good if it can. Only its local API has a
 * use for either. */
bool libunwind_initialise(void);
