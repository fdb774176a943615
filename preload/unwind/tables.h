/* tables.h: has libunwind read the unwind tables, through accessors that never fault. For use inside the
 * gate. */
#pragma once

#include "preload/unwind/rules.h"

#include <libunwind.h>

struct libunwind {
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    __typeof__(unw_reg_states_iterate) *reg_states_iterate;
    int (*search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                               void *);
    unw_addr_space_t space; /* NULL if libunwind cannot be used. */
};

/* Filled in at start. */
extern struct libunwind tables_library;
extern unw_accessors_t tables_accessors;

/* From now on no code has tables. */
void tables_retire(void);

struct module;

/* The kind and the offsets of the rule for one instruction. */
union rule tables_rule(const struct module *module, uintptr_t address);

/* A frame's registers. With a context all are known, and otherwise only these three. */
struct tables_frame {
    uintptr_t pc, sp, fp;
    const ucontext_t *context;
};

/* Takes `frame` so many callers up the real stack. Its PC is an instruction's address before, and a return
 * address after, or 0 if there is no caller. */
bool tables_step(struct tables_frame *frame, unsigned steps);
