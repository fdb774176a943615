/* title.h: a process's name and arguments. It may change the name of its first thread, which `top` shows, or
 * write over its arguments, which `ps` shows. A fork is then called by the new name alone, and a program by
 * both: "server: master". */
#pragma once

#include "collector/processes/process.h"

/* While it runs, given its first thread's name. */
void title_refresh(struct process *process, const char *thread);

/* When it has said that it ends. */
void title_conclude(struct process *process);

void title_set_arguments(struct process *process, const char *arguments, size_t size);
