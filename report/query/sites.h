/* sites.h: a site is one frame of one location. Stacks of PER_ADDRESS have a node for each location, whose
 * `frame` is the site of the innermost frame that is left of it. A marker that no location has stands for
 * itself. */
#pragma once

#include "report/model/profile.h"

enum { FIRST_SITE = MARKER_LIMIT + 1 };

/* `index` counts from the outermost. */
static inline uint32_t site_at(const struct location *location, uint32_t index)
{
    return FIRST_SITE + location->first + index;
}

static inline uint32_t site_function(const struct profile *profile, uint32_t site)
{
    return site < FIRST_SITE ? site
                             : profile->frames.items[profile->chains.items[site - FIRST_SITE]].function;
}

/* How many of its location's frames lead up to the site, itself included. */
static inline uint32_t site_depth(const struct location *location, uint32_t site)
{
    return site < FIRST_SITE ? 0 : site - site_at(location, 0) + 1;
}

/* By site: its location, or 0. The caller frees the result. */
static inline uint32_t *sites_find_locations(const struct profile *profile)
{
    uint32_t *found = xcalloc(FIRST_SITE + profile->chains.count, sizeof *found);
    array_each(location, &profile->locations)
        for (uint32_t i = 0; i < location->count; i++)
            found[site_at(location, i)] = location - profile->locations.items;
    return found;
}
