/* facts.h: small questions about a profile that several formats ask. */
#pragma once

#include "report/query/stacks.h"

/* The program that was recorded. */
static inline const char *export_title(const struct profile *profile)
{
    const char *name = profile->processes.items[profile_program(profile)].name;
    return *name ? name : profile->recordings.items[1].path;
}

/* Other tools give a file to a function and not to a line, so a line of any other file is unknown: 0. */
static inline uint32_t frame_own_line(const struct profile *profile, const struct frame *frame)
{
    return frame->file == profile->functions.items[frame->function].file ? frame->line : 0;
}

/* For the colours of its functions. */
static inline bool module_is_library(const struct module *module)
{
    return strstr(module->name, ".so");
}
