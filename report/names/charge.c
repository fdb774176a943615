#include "report/names/charge.h"

enum rank { RANK_FOLDED, RANK_LIBRARY, RANK_USER };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool is_system_path(const char *path)
{
    static const char *const folders[] = { "/usr/include/", "/usr/lib", "/lib", NULL };
    return starts_with_any(path, folders);
}

static bool is_standard_library(const struct function *function, const struct module *module)
{
    static const char *const modules[] = { "libc.so", "libstdc++.so", "ld-linux", NULL };
    static const char *const names[] = { "operator new", "std::", "__gnu_cxx::", "xmalloc", NULL };
    return starts_with_any(module->name, modules) || starts_with_any(function->name, names);
}

uint8_t charge_rank(const struct profile *profile, const struct frame *frame, enum charge_kind kind,
                    const struct filter *filter)
{
    const struct function *function = &profile->functions.items[frame->function];
    const struct module *module = &profile->modules.items[function->module];
    if (filter->raw)
        return RANK_USER;
    if (function_is_marker(frame->function))
        return frame->function == marker_function(MARKER_TRUNCATED) ? RANK_FOLDED : RANK_USER;
    if ((frame->inlined && is_system_path(function->file)) ||
        (kind != CHARGE_TIME && is_standard_library(function, module)))
        return RANK_FOLDED;
    return filter->own && (is_system_path(module->path) || is_system_path(function->file)) ? RANK_LIBRARY
                                                                                           : RANK_USER;
}
