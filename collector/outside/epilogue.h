/* epilogue.h: the rule for x86-64 code that has no table and no frame pointer, as musl's. It follows the
 * instructions to a return. */
#pragma once

#include "collector/outside/target.h"

/* `address` is that of the next instruction to run. `follows_call`: it is a return address. RULE_NO_TABLE if
 * no way leads to a return. */
union rule epilogue_rule(const struct code *code, uint64_t address, bool follows_call);
