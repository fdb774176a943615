/* regions.c: names the functions that compilers make out of OpenMP's directives. */
#include "report/names/parallel.h"

#include "report/names/charge.h"

#include <ctype.h>

/* Where a symbol's own part begins, or NULL. What comes before is the function's, if the compiler says. */
static const char *find_suffix(const char *linkage)
{
    static const char *const suffixes[] = { "._omp_fn.", "..omp_par", ".omp_outlined", ".omp_task_entry" };
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(suffixes); i++)
        found = strstr(linkage, suffixes[i]);
    return found;
}

bool is_outlined(const struct function *function)
{
    return find_suffix(function->linkage);
}

/* NULL if the symbol does not say. From DWARF, it has the function as its scope. */
static const char *host_in_symbol(struct profile *profile, const char *linkage)
{
    const char *end = find_suffix(linkage) ?: linkage;
    const char *scope = memrchr(linkage, ':', end - linkage);
    end = scope && scope > linkage ? scope - 1 : end;
    if (end == linkage)
        return NULL;
    char *symbol = xstrndup(linkage, end - linkage), *name = symbol_name_short(symbol);
    const char *kept = profile_string(profile, name);
    free(name);
    free(symbol);
    return kept;
}

/* Regions with equal bodies that were folded: no one opener speaks for them. NULL if the symbols do not say.
 */
static const char *hosts_in_symbols(struct profile *profile, const char *shared)
{
    const char *hosts = NULL, *last = NULL;
    for (const char *at = shared, *end = at; end; at = end ? end + strlen(SHARED_SEPARATOR) : NULL) {
        end = strstr(at, SHARED_SEPARATOR);
        char *part = xstrndup(at, end ? (size_t)(end - at) : strlen(at) - strlen(SHARED_SUFFIX));
        const char *host = host_in_symbol(profile, part);
        free(part);
        if (!host)
            return NULL;
        if (host != last)
            hosts = hosts ? profile_format(profile, "%s" SHARED_SEPARATOR "%s", hosts, host) : host;
        last = host;
    }
    return hosts;
}

/* The opener, unless that has jumped to another function which ends with the region, as lines may show. */
static const char *host_in_stack(const struct profile *profile, const char *const *hosts,
                                 const struct function *region, uint32_t opener)
{
    if (profile->functions.items[function_at(profile, opener)].origins & ORIGIN_OPENMP) /* Its stub. */
        opener = profile->nodes.nodes.items[opener].parent;
    const struct location *location = location_of(profile, opener);
    for (uint32_t i = location->module ? location->count : 0; i--;) {
        const struct frame *frame = location_frame(profile, location, i);
        const struct function *host = &profile->functions.items[frame->function];
        if (!region->line || (i ? frame->file == region->file && frame->line == region->line
                                : host->file == region->file && host->line <= region->line))
            return hosts[frame->function] ?: function_name(profile, frame->function);
    }
    return NULL;
}

static const char *region_name(struct profile *profile, const struct function *region, const char *host)
{
    if (symbol_name_is_shared(region->linkage))
        return profile_format(profile, "%s (OpenMP, shared code)", host);
    if (region->line)
        return profile_format(profile, "%s (OpenMP, line %u)", host, region->line);
    const char *number = strrchr(region->linkage, '.');
    return number && isdigit((unsigned char)number[1])
               ? profile_format(profile, "%s (OpenMP #%s)", host, number + 1)
               : profile_format(profile, "%s (OpenMP)", host);
}

/* clang makes two functions of a body, and inlines the second into the first when it optimises. */
static void drop_inlined_halves(struct profile *profile, struct location *location)
{
    while (location->count > 1 &&
           is_outlined(&profile->functions.items[location_frame(profile, location, 1)->function])) {
        struct frame frame = *location_frame(profile, location, 1);
        frame.function = location_frame(profile, location, 0)->function;
        frame.inlined = false;
        profile->chains.items[++location->first] = profile_frame(profile, &frame);
        location->count--;
        location->wrappers = MIN(location->wrappers, location->count);
    }
}

void name_regions(struct profile *profile)
{
    bool *outlined = xcalloc(profile->functions.count, sizeof *outlined);
    for (size_t id = 1; id < profile->functions.count; id++)
        outlined[id] = is_outlined(&profile->functions.items[id]);
    const char **hosts = xcalloc(profile->functions.count, sizeof *hosts);
    const struct tree_node *nodes = profile->nodes.nodes.items;
    /* Openers first: the same function may be in a stack that says nothing of it. */
    for (int round = 0; round < 2; round++) {
        for (uint32_t id = 1; id < profile->nodes.nodes.count; id++) {
            uint32_t function = function_at(profile, id), parent = nodes[id].parent;
            if (hosts[function] || function_is_marker(function) ||
                !(round ? outlined[function] : opens_region(location_of(profile, parent))))
                continue;
            struct function *region = &profile->functions.items[function];
            uint32_t caller = function_at(profile, parent);
            if (hosts[caller] && strstr(region->linkage, "_debug__")) {
                /* The other half, which distinct_functions() will take for a copy. */
                const struct function *first = &profile->functions.items[caller];
                region->name = first->name;
                region->line = first->line;
                hosts[function] = hosts[caller];
                continue;
            }
            const char *host = symbol_name_is_shared(region->linkage) ? hosts_in_symbols(profile, region->linkage)
                : host_in_symbol(profile, region->linkage) ?: round ? NULL : host_in_stack(profile, hosts, region, nodes[parent].parent);
            hosts[function] = host
                                  ?: *region->file ? lbasename(region->file)
                                                   : profile->modules.items[region->module].name;
            region->name = region_name(profile, region, hosts[function]);
        }
    }
    array_each(location, &profile->locations)
        if (location->count > 1 && outlined[location_frame(profile, location, 0)->function])
            drop_inlined_halves(profile, location);
    free(hosts);
    free(outlined);
}
