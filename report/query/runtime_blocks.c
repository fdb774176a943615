#include "report/query/leaks.h"

#include <fnmatch.h>

enum library { LIBRARY_NONE, LIBRARY_C, LIBRARY_LOADER, LIBRARY_CXX };

/* Functions of the run-time libraries whose blocks are never the caller's to free. */
static const char *const keepers[] = {
    "*IO_*doalloc*", /* A stream's buffer. If the stream leaks, its FILE shows that. */
    "*nss_*",        "*gconv_find*",   "*gconv_lo*",           "*check_pf",
    "*res_init*",    "*resolv_co*",    "*cxa_*atexit*",        "*cxa_get_globals*",
    "_ZNSt6locale*", "_ZNKSt6locale*", "_ZNSt8ios_base4Init*", "_ZNSt8ios_base15sync_with_stdio*",
};

/* The exception pool of a libstdc++ that is linked into the program. */
static const char static_pool[] = "_GLOBAL__sub_I_eh_alloc*";

/* What libc allocates is its own, unless the function that the program called hands blocks over. Patterns,
 * because one function has several names: strdup, __strdup, __GI___strdup. */
static const char *const givers[] = {
    "*str*dup",
    "*wcsdup",
    "*asprintf*",
    "*getline",
    "*getdelim",
    "*realpath*",
    "*canonicalize_file_name",
    "*getcwd*",
    "*get_current_dir_name",
    "*tempnam",
    "*fopen*",
    "*fdopen*",
    "*memopen",
    "*memstream*",
    "*popen",
    "*tmpfile*",
    "*fclose",
    "*opendir*",
    "*alloc_dir",
    "*scandir*",
    "*glob*",
    "*wordexp",
    "*regcomp",
    "*re_compile*",
    "*getifaddrs*",
    "*if_nameindex",
    "*backtrace_symbols",
    "*tsearch",
    "*hcreate*",
    "*obstack*",
    "*argz_*",
    "*envz_*",
    "*scanf*",
    "*fts*_open",
    "*spawn_file_actions_*",
    "*sched_cpualloc",
    "*pthread_*attr*",
    "*reallocarray",
    "*setmntent",
    "*catopen",
    "*duplocale",
    "*alloc",
    "*memalign",
};

/* These allocate their result themselves or in one named helper, and fill libc's caches further down. */
static const char *const shallow_givers[] = { "*getaddrinfo", "*iconv_open", "*newlocale" };

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; *name && i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

#define MATCHES(name, patterns) matches_any(name, patterns, COUNT_OF(patterns))

static enum library library_of(const struct module *module)
{
    static const char *const c[] = { "libc.so*", "libc-[0-9]*", "libnss_*", "libresolv.so*" };
    static const char *const loader[] = { "ld-linux*", "ld-[0-9]*", "ld.so*" };
    static const char *const cxx[] = { "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libgcc_s.so*" };
    if (strstr(module->path, "/gconv/"))
        return LIBRARY_C;
    if (module->name[0] != 'l')
        return LIBRARY_NONE;
    return MATCHES(module->name, c)        ? LIBRARY_C
           : MATCHES(module->name, loader) ? LIBRARY_LOADER
           : MATCHES(module->name, cxx)    ? LIBRARY_CXX
                                           : LIBRARY_NONE;
}

/* The function that the machine code belongs to, whatever was inlined into it. */
static const char *linkage_at(const struct profile *profile, const struct location *location)
{
    return profile->functions.items[location_frame(profile, location, 0)->function].linkage;
}

bool runtime_keeps(const struct profile *profile, uint32_t node)
{
    const struct tree_node *nodes = profile->nodes.nodes.items;
    const char *entry = "", *innermost = linkage_at(profile, &profile->locations.items[nodes[node].key]);
    unsigned libc_depth = 0;
    bool in_libc = true;
    for (; node; node = nodes[node].parent) {
        const struct location *location = &profile->locations.items[nodes[node].key];
        const char *name = linkage_at(profile, location);
        enum library library = library_of(&profile->modules.items[location->module]);
        if (library == LIBRARY_LOADER ||
            (library ? MATCHES(name, keepers) : fnmatch(static_pool, name, 0) == 0))
            return true;
        if (!library)
            break;
        if ((in_libc &= library == LIBRARY_C)) {
            entry = name;
            libc_depth++;
        }
    }
    /* With nothing but libc down to the thread's start, the program's function ended in a jump. */
    if (!libc_depth || (!node && in_libc) || strncmp(entry, "__libc_start_main", 17) == 0)
        return false;
    if (MATCHES(entry, shallow_givers))
        return libc_depth > (*innermost ? 2 : 1);
    /* An exported function that ends in a jump leaves no name in a stripped libc. Of those, the ones that
     * hand a block over (fopen, opendir, vasprintf) allocate it within two frames; the others (localtime) go
     * deeper. */
    return *entry ? !MATCHES(entry, givers) : libc_depth > 2;
}
