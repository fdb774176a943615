/* supplements.h: hands the library the unwind tables that it cannot find in memory. */
#pragma once

/* Serves the modules that a process has asked about, and new ones that plainly lack tables: a signal handler
 * cannot wait for its answer. */
void supplements_serve(void);
