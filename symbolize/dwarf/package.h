/* package.h: a .dwp file, which holds what would be in all of a module's .dwo files. Before 0.191, libdw
 * cannot read its index. */
#pragma once

#include "symbolize/dwarf/sections.h"

/* Opens `unit` as if it were the .dwo file that has this id. False if the package lacks it. */
bool package_open_unit(struct sections *package, uint64_t id, struct sections *unit);
