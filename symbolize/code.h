/* code.h: what a source knows of its module's machine code, for the search for tail calls. */
#pragma once

#include "symbolize/elf/branches.h"
#include "symbolize/elf/exports.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/symbolize.h"

/* The jumps from one function to one place. */
struct way_out {
    struct branch first; /* Its target is the start of the function that it leads into. */
    bool is_one;
};

struct code {
    struct symbols *symbols;
    struct exports exports;
    bool is_loader;
    ARRAY(struct way_out)
    ways;                    /* Each function that has been read has a run, which ends with a zeroed one. */
    struct idmap first_ways; /* By its start, plus one. */
};

/* NULL if the module's own file is missing, or if the address is in Go's code, which switches stacks. */
struct code *source_code(struct symbol_source *source, uint64_t address);
