/* probe.c: a monitor that counts and checks the events, and misbehaves as $PROBE says. */
#include <inttypes.h>
#include <ringprof_monitor.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LIVE = 16, ODD_SIZE = 777, EARLY = 100 };

static const char *wish = "";
static uint64_t counts[RINGPROF_EVENT_PROCESS_END + 1], events, bytes, sampled_ns, named, faults, time_ns;
static uint64_t live[MAX_LIVE];

static void misbehave(const char *place)
{
    if (!strstr(wish, place))
        return;
    if (strstr(wish, "crash")) {
        fputs("last words\n", stderr);
        signal(SIGSEGV, SIG_DFL); /* A sanitizer may have taken it. */
        raise(SIGSEGV);
    }
    if (strstr(wish, "exit"))
        exit(7);
    while (strstr(wish, "hang"))
        pause();
}

/* Out of order, an address would be allocated twice or freed while it is not live. */
static void follow(const struct ringprof_event *event)
{
    bool is_new = event->kind == RINGPROF_EVENT_ALLOC;
    uint64_t *same = NULL, *unused = NULL;
    for (uint64_t *entry = live; entry < live + MAX_LIVE; entry++)
        *(*entry == event->address ? &same : *entry ? &(uint64_t *){ 0 } : &unused) = entry;
    if (is_new ? same || !unused : !same)
        faults++;
    else
        *(is_new ? unused : same) = is_new ? event->address : 0;
    named += is_new && strcmp(ringprof_stack_names(event, event->stack).frames->function, "churn") == 0 &&
             event->process && event->thread != event->process;
}

void *monitor_initialize(void)
{
    wish = getenv("PROBE") ?: "";
    misbehave("initialize");
    return counts;
}

enum ringprof_next monitor_filter(const struct ringprof_event *event, void *accumulator)
{
    ((uint64_t *)accumulator)[event->kind]++;
    faults += event->time < time_ns;
    time_ns = event->time;
    bytes += event->kind == RINGPROF_EVENT_ALLOC ? event->size : 0;
    sampled_ns += event->kind == RINGPROF_EVENT_SAMPLE ? event->weight : 0;
    faults += event->kind == RINGPROF_EVENT_TIMER_START && strcmp(event->timer, "churn") != 0;
    if (event->size == ODD_SIZE)
        follow(event);
    if (++events == EARLY)
        misbehave("filter");
    return events == EARLY && strstr(wish, "stop") ? RINGPROF_STOP : RINGPROF_CONTINUE;
}

void monitor_post_process(void *accumulator, FILE *result)
{
    (void)accumulator;
    misbehave("post_process");
    fprintf(result,
            "{\"events\": %" PRIu64 ", \"calls\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"named\": %" PRIu64
            ", \"faults\": %" PRIu64 ", \"restores\": %" PRIu64 ", \"starts\": %" PRIu64
            ", \"stops\": %" PRIu64 ", \"ends\": %" PRIu64 ", \"waits\": %" PRIu64
            ", \"sampled_ms\": %" PRIu64 "}\n",
            events, counts[RINGPROF_EVENT_ALLOC], bytes, named, faults, counts[RINGPROF_EVENT_RESTORE],
            counts[RINGPROF_EVENT_TIMER_START], counts[RINGPROF_EVENT_TIMER_STOP],
            counts[RINGPROF_EVENT_PROCESS_END], counts[RINGPROF_EVENT_LOCK_WAIT], sampled_ns / 1000000);
}
