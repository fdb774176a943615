/* tracer.h: lets the collector see where this process's threads are blocked, and scan it. Under Yama only its
 * ancestors may, and one tracer that it names. That place is the program's if it wants it. A fork starts with
 * it empty, an exec keeps it, and the kernel does not say who has it. */
#pragma once

#include <stdbool.h>

/* The process has entered a recording, as a new program or as the child of a fork. */
void tracer_join(bool is_fork);

/* Names the collector, unless the program has named a tracer. */
void tracer_name_collector(void);

/* The program has named a tracer, or has taken that back. */
void tracer_note_choice(bool is_named);
