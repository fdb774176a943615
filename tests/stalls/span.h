/* span.h: a subject says when things happened, by the clock that a profile's start is given in. */
#pragma once

#include "tests/waiting/timed.h"

#include <string.h>

/* Prints a label, and the microseconds before and after the statement. */
#define SPAN(label, statement)                                             \
    do {                                                                   \
        long long start_ = clock_us(CLOCK_REALTIME);                       \
        statement;                                                         \
        printf("%s %lld %lld\n", label, start_, clock_us(CLOCK_REALTIME)); \
    } while (0)

struct scene {
    const char *name;
    void (*play)(void);
};

/* The list ends with a null name. */
static inline int play_scene(const struct scene *scene, const char *name)
{
    while (scene->name && (!name || strcmp(scene->name, name) != 0))
        scene++;
    REQUIRE(scene->name);
    setlinebuf(stdout);
    scene->play();
    return 0;
}
