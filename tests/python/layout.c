/* Loaded into an interpreter, prints what ringprof takes its layout to be. */
#include "common/runtimes/python/python.h"

#include <dlfcn.h>
#include <stdio.h>

static struct range find(const struct runtime_module *module, const char *name)
{
    (void)module;
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *address = dlsym(RTLD_DEFAULT, name);
    return address && dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol
               ? (struct range){ (uintptr_t)address, symbol->st_size }
               : (struct range){ 0 };
}

#define PRINT_FIELD(name, ...) printf(#name " %d\n", python->name);
#define PRINT(name, ...) printf(#name " %d\n", name);

void print_layout(void)
{
    union runtime_copy copy;
    const struct python *python = (const struct python *)&copy;
    struct reader memory = { .count = INTPTR_MAX };
    struct runtime_module module = { &memory, &(struct image){ .reader = memory }, "", true, find };
    char what[64];
    if (!languages[LANGUAGE_PYTHON]->open(&copy, &module, what, sizeof what))
        return;
    PYTHON_FIELDS(PRINT_FIELD)
    PRINT_FIELD(is_free_threaded)
    PYTHON_CONSTANTS(PRINT)
    fflush(stdout);
}
