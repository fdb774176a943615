/* exports.h: finds the module that holds an interpreter, by the symbols that its file exports. */
#pragma once

#include "collector/outside/target.h"

#include <libelf.h>

struct exports {
    Elf *elf;
    uint64_t bias;
};

struct exporter {
    struct runtime_module module; /* The caller sets its memory. */
    struct exports program, own;
};

/* Returns false, with nothing to close, if the process has no such interpreter. */
bool exports_open(struct exporter *exporter, struct target *target, const struct language *language);
void exports_close(struct exporter *exporter);
