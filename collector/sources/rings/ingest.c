#include "collector/sources/rings/ingest.h"

#include "collector/sources/rings/members.h"
#include "collector/sources/rings/stream.h"
#include "collector/sources/rings/title.h"
#include "collector/store/scripts.h"
#include "collector/system/counter.h"

#include <sys/param.h>

void ingest_open(struct slot *slot)
{
    const struct shared_settings *settings = &recording.shared;
    slot->hooks.reader = (struct ring_reader){ &slot->shared->hooks, slot_hook_words(slot->shared),
                                               .capacity = settings->hook_words };
    slot->samples.reader =
        (struct ring_reader){ &slot->shared->samples, slot_sample_words(slot->shared, settings),
                              .capacity = SLOT_SAMPLE_WORDS };
    slot->hooks_goal = slot->samples_goal = slot->poll_stack = slot->tick_stack = 0;
    slot->sites.count = slot->site_bytes = slot->released = 0;
    array_extend(&slot->sites, 1);
    array_extend(&slot->hooks.nodes, 1);
    array_extend(&slot->samples.nodes, 1);
    slot->hooks.depth = slot->samples.depth = slot->hooks.nodes.items[0] = slot->samples.nodes.items[0] = 0;
}

/* The time between two reads of the clock is better told by a tick from the same loop, if one has come. */
static uint32_t place_polled(struct slot *slot, uint32_t node)
{
    slot->tick_stack = slot->poll_stack == node ? slot->tick_stack : 0;
    slot->poll_stack = node;
    return slot->tick_stack ?: node;
}

static uint32_t place_sample(struct slot *slot, const uint64_t *event, uint64_t head)
{
    struct stream *stream = &slot->samples;
    uint64_t *jit_time_ns = &slot->process->jit.time_ns, usual_ns = *jit_time_ns;
    *jit_time_ns = usual_ns ? recording_time((int64_t)event[2]) : 0;
    uint32_t node = stream_read_stack(slot->process, stream, event, head);
    *jit_time_ns = usual_ns;
    bool ends_in_us =
        stream->depth && stream->nodes.items[stream->depth] == stream->nodes.items[stream->depth - 1];
    /* We start inside a library's _init, which has no unwind table. That is no stack of the program's cut
     * short. */
    uint32_t flags = event_value(head);
    if (flags & SAMPLE_OURS || (ends_in_us && !(flags & (SAMPLE_HELD | SAMPLE_FORK | SAMPLE_POLLED))))
        node = stack_add_marker(event_truncated(head) ? 0 : node, MARKER_RINGPROF);
    else if (flags & SAMPLE_POLLED)
        node = place_polled(slot, node);
    else if (flags & SAMPLE_FORK && ends_in_us)
        node = stacks.nodes.items[node].parent ?: node;
    else if (flags & SAMPLE_TICK)
        slot->tick_stack = node;
    return node;
}

static void take_sample(struct slot *slot, const uint64_t *event, uint64_t head)
{
    bool is_kernel = event_value(head) & SAMPLE_KERNEL;
    uint32_t node = is_kernel ? stack_add_marker(0, MARKER_KERNEL) : place_sample(slot, event, head);
    struct sample sample = { slot->thread,      node,
                             (int64_t)event[1], event_value(head) & SAMPLE_FIRST,
                             is_kernel,         recording_time((int64_t)event[2]) };
    if ((uint64_t)sample.weight_ns > 3600 * SECOND)
        slot->samples.reader.damaged = true;
    else
        STAGES(on_sample, &sample);
}

/* Those that may come in either ring. Returns false for another kind. */
static bool take_runtime_event(struct slot *slot, const uint64_t *event, uint64_t head)
{
    if (!event_is_whole(head) || !slot->thread)
        return false;
    size_t bytes = (event_words(head) - 2) * sizeof *event;
    if (event_kind(head) == EVENT_PLACE)
        scripts_define(event[1], event + 2, bytes);
    else if (event_kind(head) == EVENT_THREAD_NAME)
        thread_set_name(slot->thread, (const char *)(event + 2), bytes, true);
    return event_kind(head) == EVENT_PLACE || event_kind(head) == EVENT_THREAD_NAME;
}

void ingest_samples(struct slot *slot, uint64_t ring_head)
{
    struct ring_reader *reader = &slot->samples.reader;
    /* A thread's start may already have taken the reader past a head that was loaded before it. */
    if (reader->position - ring_head <= reader->capacity)
        return;
    uint64_t end = ring_end(reader, ring_head), head;
    for (const uint64_t *event; (event = ring_next(reader, end, &head));)
        if (event_kind(head) == EVENT_SAMPLE && event_is_whole(head) && slot->thread)
            take_sample(slot, event, head);
        else if (!take_runtime_event(slot, event, head))
            reader->damaged = true;
    ring_release(reader);
}

static void read_name(struct thread *thread, const uint64_t *words)
{
    thread_set_name(thread, (const char *)words, KERNEL_NAME_LENGTH, false);
    thread->changed = true;
}

static void start_thread(struct slot *slot, const uint64_t *event, uint64_t head)
{
    ingest_samples(slot, event[1]); /* Up to here they are the previous thread's. */
    if (slot->thread)
        slot->thread->has_left = true;
    struct thread *thread = slot->thread = thread_create(slot->process, event_value(head));
    thread->start_ns = recording_time(event[2]);
    thread->start_cpu_ns = recording_clamp(event[3]);
    thread->handle = event[6];
    slot->poll_stack = 0;
    read_name(thread, &event[4]);
    STAGES(on_thread_start, thread);
}

static void end_thread(struct slot *slot, const uint64_t *event)
{
    ingest_samples(slot, event[1]);
    slot->thread->end_ns = recording_time(event[2]);
    read_name(slot->thread, &event[4]);
    STAGES(on_thread_end, slot->thread, recording_clamp(event[3]));
}

static bool read_timer_event(const uint64_t *event, uint64_t head, struct timer_event *typed)
{
    enum event_kind kind = event_kind(head);
    *typed = (struct timer_event){ kind == EVENT_TIMER_START     ? TIMER_START
                                   : kind == EVENT_TIMER_STOP    ? TIMER_STOP
                                   : kind == EVENT_TIMER_INHERIT ? TIMER_INHERIT
                                                                 : TIMER_RESIDENT,
                                   event_value(head), event[1] };
    return (uint32_t)head == event_head(kind, 2, 0) &&
           (typed->kind != TIMER_RESIDENT || kind == EVENT_TIMER_RESIDENT);
}

/* They come in long runs, so the one that has been read takes those after it along. */
static void take_timer_events(struct slot *slot, const uint64_t *event, uint64_t head, uint64_t end)
{
    struct ring_reader *reader = &slot->hooks.reader;
    struct timer_event run[256];
    uint64_t start = reader->position - event_words(head), lap_left = reader->data + reader->capacity - event;
    size_t count = 0, most = MIN(MIN(end - start, lap_left) / 2, COUNT_OF(run));
    for (; count < most && read_timer_event(event, *(const volatile uint64_t *)event, &run[count]);
         event += 2)
        count++;
    STAGES(on_timers, slot->thread, run, count);
    reader->damaged |= !count;
    reader->position = count ? start + 2 * count : reader->position;
}

static void take_timer_name(struct process *process, const uint64_t *event, uint64_t head)
{
    char *name = xstrndup((const char *)(event + 1), (event_words(head) - 1) * sizeof *event);
    STAGES(on_timer_name, process, event_value(head), name);
    free(name);
}

static void take_lock_event(struct slot *slot, const uint64_t *event, uint64_t head)
{
    struct lock_event lock = { .kind = event_kind(head) - EVENT_LOCK_WAIT,
                               .thread = slot->thread,
                               .ticket = event_value(head),
                               .time_ns = recording_time((int64_t)event[1]) };
    if (lock.kind != LOCK_WAITED) {
        uint64_t last_frame = event[fixed_words[event_kind(head)] - 1];
        lock.stack = stream_read_stack(slot->process, &slot->hooks, event, head);
        lock.stack = last_frame ? stack_add_frame(lock.stack, last_frame, &slot->process->jit) : lock.stack;
    }
    lock.previous_ticket = lock.kind == LOCK_RELEASE ? event[2] : 0;
    lock.address = lock.kind == LOCK_WAIT || lock.kind == LOCK_WAKE ? event[2] : 0;
    lock.size = lock.kind == LOCK_WAKE ? event_value(head) : 0;
    STAGES(on_lock, &lock);
}

static void take_phase(struct slot *slot, const uint64_t *event, uint64_t head)
{
    struct phase phase = { slot->thread,
                           stream_read_stack(slot->process, &slot->hooks, event, head),
                           (uint16_t)event_value(head),
                           counter_ns(event[1]),
                           counter_ns(event[2]),
                           counter_ns(event[3]) };
    STAGES(on_phase, &phase);
}

static void take_site(struct slot *slot, const uint64_t *event, uint64_t head)
{
    while (slot->sites.count <= event_value(head))
        array_push(&slot->sites, stack_add_marker(0, MARKER_RINGPROF));
    if (slot->hooks.nodes.items[slot->hooks.depth])
        slot->sites.items[event_value(head)] = slot->hooks.nodes.items[slot->hooks.depth];
    slot->site_bytes = MAX(slot->site_bytes, (uint32_t)event[1]);
}

void ingest_event(struct slot *slot, const uint64_t *event, uint64_t head, uint64_t end)
{
    enum event_kind kind = event_is_whole(head) ? event_kind(head) : EVENT_PAD;
    if (kind == EVENT_TIMER_SAMPLES)
        ingest_samples(slot, event[1]); /* They get the label that is about to change. */
    else if (kind == EVENT_TIMER_NAME && event_value(head) <= TIMER_MAX_COUNT)
        take_timer_name(slot->process, event, head);
    else if (kind >= EVENT_TIMER_START && kind < EVENT_TIMER_SAMPLES && slot->thread)
        take_timer_events(slot, event, head, end);
    else if (kind == EVENT_THREAD_START)
        start_thread(slot, event, head);
    else if (kind == EVENT_THREAD_END && slot->thread)
        end_thread(slot, event);
    else if (kind == EVENT_ARGUMENTS)
        title_set_arguments(slot->process, (const char *)(event + 1),
                            MIN(event_value(head), (event_words(head) - 1) * sizeof *event));
    else if (kind >= EVENT_LOCK_WAIT && kind <= EVENT_WAKE && slot->thread)
        take_lock_event(slot, event, head);
    else if (kind == EVENT_PHASE && slot->thread)
        take_phase(slot, event, head);
    else if (kind == EVENT_SITE && event_value(head) < SITE_COUNT)
        take_site(slot, event, head);
    else if (kind == EVENT_CHILD)
        members_expect((pid_t)event_value(head), slot->process, event[1]);
    else if (!take_runtime_event(slot, event, head))
        slot->hooks.reader.damaged = true;
}
