/* supplements.h: fetches from the collector the unwind tables that a module does not have in memory, or has
 * no index of. Reading them here would take a descriptor. Signal-safe. */
#pragma once

#include "preload/state.h"

unwind_supplier supplement_fetch;
