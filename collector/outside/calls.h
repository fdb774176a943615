/* calls.h: what another process's instructions say of a word that may be a return address. */
#pragma once

#include "collector/outside/target.h"

/* In place of a function's start, for code that has no table: an address inside it, with this bit. */
#define INSIDE (UINT64_C(1) << 63)

/* Whether a word on the stack is the return address of a call to some function. Not 0, to be stored. */
enum verdict { CALLS_NOTHING = 1, CALLS_ANOTHER, CALLS_UNKNOWN, CALLS_IT };

enum verdict calls_judge(struct target *target, uint64_t word, uint64_t function);

/* The function that the call before a return address leads to, past a PLT entry. 0 if it took a pointer. */
uint64_t calls_function(struct target *target, uint64_t address);
