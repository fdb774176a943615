#include "collector/sources/attached/copies.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
    LARGEST_RING = 2 << 20,
    SAMPLES_IN_A_RING = 32,
    LEAST_COPY = 8192,
    LARGEST_COPY = 65528, /* A record has a 16-bit size, and the kernel trims this to fit. */
};

struct clock {
    int fd;
    uint32_t origin; /* The tid, above a bit that says whether its samples have chains. */
    uint64_t id;
};

struct clocks {
    size_t users;
    ARRAY(struct clock) all;
};

static struct perf_rings rings = { .bytes = LARGEST_RING, .wakeup_bytes = 2 * LARGEST_RING };
static ARRAY(struct clocks *) all_clocks;
static struct idmap origins; /* By a clock's id. */
static size_t closed_count;  /* Of those. */
static bool is_off;
static void (*taker)(const struct copy *copy);

const char *copies_obstacle(pid_t pid)
{
    return perf_obstacle(&rings, pid);
}

struct clocks *clocks_create(void)
{
    array_push(&all_clocks, xcalloc(1, sizeof(struct clocks)));
    return clocks_share(all_clocks.items[all_clocks.count - 1]);
}

struct clocks *clocks_share(struct clocks *clocks)
{
    if (clocks)
        clocks->users++;
    return clocks;
}

static void close_from_index(struct clocks *clocks, size_t first)
{
    int failure = errno;
    for (; clocks->all.count > first; closed_count++)
        close(clocks->all.items[--clocks->all.count].fd);
    errno = failure;
}

void clocks_release(struct clocks *clocks)
{
    if (!clocks || --clocks->users)
        return;
    array_filter(other, &all_clocks, *other != clocks);
    close_from_index(clocks, 0);
    array_free(&clocks->all);
    free(clocks);
    if (closed_count < origins.count / 2)
        return;
    idmap_free(&origins);
    closed_count = 0;
    array_each(other, &all_clocks)
        array_each(clock, &(*other)->all)
            *idmap_at(&origins, 0, clock->id) = clock->origin;
}

bool clocks_add(struct clocks *clocks, pid_t tid, bool has_chain)
{
    size_t first = clocks->all.count;
    if (!perf_open_rings(&rings))
        return false;
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = recording.shared.period_ns,
        .sample_type = has_chain ? PERF_SAMPLE_CALLCHAIN : 0,
        .disabled = is_off,
        .sample_regs_user = PERF_ALL_REGISTERS,
        .sample_stack_user = MIN(MAX(rings.bytes / SAMPLES_IN_A_RING, LEAST_COPY), LARGEST_COPY),
    };
    array_each(ring, &rings.all) {
        struct clock clock = { .origin = tid << 1 | has_chain };
        clock.fd = perf_open_sampler(attributes, tid, ring, &clock.id);
        if (clock.fd < 0) {
            close_from_index(clocks, first);
            return false;
        }
        array_push(&clocks->all, clock);
        *idmap_at(&origins, 0, clock.id) = clock.origin;
    }
    return true;
}

void copies_switch(bool is_on)
{
    if (is_off != is_on)
        return;
    is_off = !is_on;
    array_each(clocks, &all_clocks)
        array_each(clock, &(*clocks)->all)
            ioctl(clock->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void take_sample(uint64_t id, const uint64_t *words)
{
    static struct copy copy;
    uint32_t origin = idmap_get(&origins, 0, id); /* 0: its clock has been closed. */
    copy.origin = (pid_t)(origin >> 1);
    if (origin && perf_parse(words, origin & 1, PERF_ALL_REGISTERS, &copy))
        taker(&copy);
}

/* A wake-up would be paid for by the thread that is sampled, so the rings are polled. */
uint64_t copies_drain(void (*take)(const struct copy *copy))
{
    if (!all_clocks.count)
        return UINT64_MAX;
    taker = take;
    perf_drain(&rings, take_sample);
    return recording_now() + recording.shared.period_ns * SAMPLES_IN_A_RING / 4;
}
