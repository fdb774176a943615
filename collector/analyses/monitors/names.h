/* names.h: in a monitor's process, keeps the stacks that the collector defines and names them on demand. */
#pragma once

#include "collector/analyses/monitors/wire.h"

void host_define_node(const struct wire_record *record);
void host_define_line(const struct wire_record *record, const char *bytes); /* Keeps them. */
void host_define_module(const struct wire_record *record, char *bytes);     /* Keeps `bytes`. */

struct ringprof_stack host_name_stack(uint32_t node);
