/* files.h: finds a module's file and holds it open, for modules.c. A search sets `fd` if it succeeds, and may
 * replace the module's path, which must be allocated. */
#pragma once

#include "collector/store/modules.h"

/* Looks for the file that has the module's identity. The process has it mapped at `start`. */
void file_find_announced(struct module *module, pid_t pid, uint64_t start);

/* Looks for the file by its inode, and reads the rest of the identity from it. Returns false if there is no
 * such ELF file. */
bool file_find_mapped(struct module *module, const struct mapping *mapping, int memory_fd);

/* The module takes over `fd`. */
void file_hold(struct module *module, int fd);
bool file_is_held_by(const struct module *module, int fd);

/* A plugin that has just been written may be written over as soon as it is unloaded, and holding it open is
 * no help then. A memfd that is kept for the purpose counts as well. */
void file_copy_if_fresh(struct module *module);

/* For a file that another process writes. */
void file_find_inside(struct module *module, const char *path);

/* Sets the build id to that of our own, which must be there. */
void file_identify_vdso(struct symbol_module *identity);
