#include "collector/system/counter.h"

#include "collector/system/recording.h"
#include "common/protocol/ticks.h"

#include <stdio.h>
#include <string.h>

struct reading {
    uint64_t ticks, ns;
};

static bool has_counter;
static struct reading first, latest;
static double ns_per_tick = 1;

static struct reading read_clocks(void)
{
    enum { TRIES = 8, UNDISTURBED_NS = 500 };
    struct reading reading;
    for (int try = 0; try < TRIES; try++) {
        reading.ns = recording_now();
        reading.ticks = ticks_now(has_counter);
        if (recording_now() - reading.ns < UNDISTURBED_NS)
            break;
    }
    return reading;
}

bool counter_start(void)
{
    FILE *sources = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    for (char source[64]; sources && !has_counter && fscanf(sources, "%63s", source) == 1;)
        has_counter = strcmp(source, TICKS_SOURCE) == 0;
    if (sources)
        fclose(sources);
    first = latest = read_clocks();
    return has_counter;
}

void counter_mark(void)
{
    latest = read_clocks();
    if (latest.ticks > first.ticks && latest.ns > first.ns)
        ns_per_tick = (double)(latest.ns - first.ns) / (double)(latest.ticks - first.ticks);
}

uint64_t counter_marked_ticks(void)
{
    return latest.ticks;
}

uint64_t counter_ticks_at(uint64_t time_ns)
{
    uint64_t now_ns = recording_now();
    int64_t after_ns = (int64_t)((time_ns < now_ns ? time_ns : now_ns) - latest.ns);
    return latest.ticks + (int64_t)((double)after_ns / ns_per_tick);
}

uint64_t counter_ns(uint64_t ticks)
{
    /* Nonsense from a ring must not add up to more than a reader accepts. */
    uint64_t most = 2 * (latest.ticks - first.ticks) + ticks_in_a_few_ms() * 1024;
    return (uint64_t)((double)(ticks < most ? ticks : most) * ns_per_tick + 0.5);
}
