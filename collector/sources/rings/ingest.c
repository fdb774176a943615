#include "collector/sources/rings/ingest.h"

#include "collector/sources/rings/members.h"
#include "collector/sources/rings/spill.h"
#include "collector/sources/rings/title.h"
#include "collector/store/scripts.h"
#include "collector/store/stacks.h"
#include "collector/system/counter.h"

#include <sys/param.h>

/* A waiting writer gets room back after this many words. */
enum { RELEASE_WORDS = 8192 };

/* How many words come before the frames, the head included. 0: the kind is not sent. */
static const uint8_t fixed_words[32] = {
    [EVENT_SAMPLE] = 3,        [EVENT_THREAD_START] = 7,  [EVENT_THREAD_END] = 7,
    [EVENT_PLACE] = 4,         [EVENT_THREAD_NAME] = 3,   [EVENT_ARGUMENTS] = 1,
    [EVENT_CHILD] = 2,         [EVENT_ALLOCATE] = 3,      [EVENT_FREE] = 2,
    [EVENT_RESIZE_FAILED] = 2, [EVENT_LOCK_WAIT] = 4,     [EVENT_LOCK_WAITED] = 2,
    [EVENT_LOCK_RELEASE] = 4,  [EVENT_TIMER_START] = 2,   [EVENT_TIMER_STOP] = 2,
    [EVENT_TIMER_NAME] = 2,    [EVENT_TIMER_INHERIT] = 2, [EVENT_TIMER_RESIDENT] = 2,
    [EVENT_TIMER_SAMPLES] = 2, [EVENT_UNMAP] = 3,         [EVENT_REMAP] = 3,
    [EVENT_RESERVE] = 3,       [EVENT_COMMIT] = 3,        [EVENT_WAKE] = 4,
    [EVENT_PHASE] = 4,         [EVENT_SITE] = 2,          [EVENT_ALLOCATE_AGAIN] = 2,
};

static bool is_whole(uint64_t head)
{
    return event_words(head) - fixed_words[event_kind(head)] <= EVENT_MAX_WORDS &&
           fixed_words[event_kind(head)] && event_space(head) < SPACE_COUNT;
}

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
    slot->hooks.depth = slot->samples.depth = slot->hooks.nodes[0] = slot->samples.nodes[0] = 0;
}

ALWAYS_INLINE uint32_t read_stack(struct process *process, struct stream *stream, const uint64_t *event,
                                  uint64_t head)
{
    const uint64_t *frames = event + fixed_words[event_kind(head)];
    uint32_t kept = event_kept(head), fresh = event + event_words(head) - frames;
    if (unlikely(kept > stream->depth || kept + fresh > EVENT_MAX_DEPTH)) {
        stream->reader.damaged = true;
        return stack_add_marker(0, MARKER_LOST);
    }
    if (!kept)
        stream->nodes[0] = event_truncated(head) || !fresh ? stack_add_marker(0, MARKER_TRUNCATED) : 0;
    if (unlikely(stream->jit_time_ns != process->jit.time_ns)) {
        stream->jit_time_ns = process->jit.time_ns;
        stack_renew(stream->nodes, kept, &process->jit);
    }
    uint32_t node = stream->nodes[kept];
    for (uint32_t i = 0; i < fresh; i++)
        stream->nodes[kept + i + 1] = node = stack_add_frame(node, frames[i], &process->jit);
    stream->depth = kept + fresh;
    return likely(node) ? node : stack_add_marker(0, MARKER_RINGPROF);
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
    uint32_t node = read_stack(slot->process, stream, event, head);
    *jit_time_ns = usual_ns;
    bool ends_in_us = stream->depth && stream->nodes[stream->depth] == stream->nodes[stream->depth - 1];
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
    if (!is_whole(head) || !slot->thread)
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
        if (event_kind(head) == EVENT_SAMPLE && is_whole(head) && slot->thread)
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
        lock.stack = read_stack(slot->process, &slot->hooks, event, head);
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
                           read_stack(slot->process, &slot->hooks, event, head),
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
    if (slot->hooks.nodes[slot->hooks.depth])
        slot->sites.items[event_value(head)] = slot->hooks.nodes[slot->hooks.depth];
    slot->site_bytes = MAX(slot->site_bytes, (uint32_t)event[1]);
}

static __attribute__((noinline)) void take_rare_event(struct slot *slot, const uint64_t *event, uint64_t head,
                                                      uint64_t end)
{
    enum event_kind kind = is_whole(head) ? event_kind(head) : EVENT_PAD;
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

_Static_assert((EVENT_ALLOCATE_AGAIN ^ EVENT_FREE) == 1, "one bit tells them apart");

static struct {
    size_t count;
    struct heap_event events[256];
} batch;

void ingest_flush(void)
{
    if (batch.count)
        STAGES(on_heap, batch.events->thread->process, batch.events, batch.count);
    batch.count = 0;
}

void ingest_release(struct slot *slot)
{
    if (slot->released != slot_read_so_far(slot))
        ring_release(&slot->hooks.reader);
    slot->released = slot_read_so_far(slot);
}

/* Frees, and allocations at sites, come in long runs of two words each. Takes one as far as it is plain. */
static void take_run(struct slot *slot, uint64_t end, uint32_t turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    uint64_t offset = reader->position & (reader->capacity - 1), site_count = slot->sites.count;
    const volatile uint64_t *event = reader->data + offset;
    const uint32_t *sites = slot->sites.items;
    struct heap_event *first = batch.events + batch.count, *typed = first,
                      *last = first + MIN(MIN(end - reader->position, reader->capacity - offset) / 2,
                                          COUNT_OF(batch.events) - batch.count);
    struct thread *thread = slot->thread;
    uint64_t usual = event_head(EVENT_ALLOCATE_AGAIN, 2, turn), either = EVENT_ALLOCATE_AGAIN ^ EVENT_FREE;
    for (; typed < last; typed++, event += 2) {
        __builtin_prefetch((const uint64_t *)event + 128);
        uint64_t head = event[0], word = event[1], site = event_kept(head);
        if (unlikely(((head ^ usual) & ~(either | event_site_bits(SITE_COUNT - 1))) || site >= site_count))
            break;
        uint64_t is_free = (head ^ usual) & either, size = word >> AGAIN_ADDRESS_BITS & (is_free - 1);
        *typed = (struct heap_event){ word ^ size << AGAIN_ADDRESS_BITS, size, thread, sites[site],
                                      .kind = is_free ? EVENT_FREE : EVENT_ALLOCATE };
    }
    batch.count += typed - first;
    reader->position += 2 * (typed - first);
}

static void take_heap_event(struct slot *slot, const uint64_t *event, uint64_t head)
{
    enum event_kind kind = event_kind(head);
    struct heap_event typed = { .address = event[1],
                                .thread = slot->thread,
                                .kind = kind,
                                .space = event_space(head),
                                .is_after_others = head & EVENT_AFTER_OTHERS };
    if (kind != EVENT_FREE && kind != EVENT_RESIZE_FAILED) {
        typed.size = event[2];
        if (kind != EVENT_UNMAP && kind != EVENT_COMMIT)
            typed.stack = read_stack(slot->process, &slot->hooks, event, head);
    }
    batch.events[batch.count++] = typed;
}

ALWAYS_INLINE bool take_events(struct slot *slot, uint64_t end, uint32_t *turn, bool takes_turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    for (uint64_t head;;) {
        if (takes_turn && slot->sites.count)
            take_run(slot, end, *turn);
        bool is_due = slot_read_so_far(slot) - slot->released > RELEASE_WORDS;
        if (is_due || batch.count == COUNT_OF(batch.events)) {
            ingest_flush();
            if (is_due)
                ingest_release(slot);
            continue;
        }
        const uint64_t *event = ring_next(reader, end, &head);
        if (!event)
            return false;
        __builtin_prefetch(event + 64);
        if (unlikely(!event_is_of_heap(head) || !is_whole(head) || !slot->thread)) {
            if (event_kind(head) != EVENT_SITE)
                ingest_flush();
            take_rare_event(slot, event, head, end);
        } else if (!takes_turn || event_value(head) != *turn) {
            reader->position -= event_words(head);
            *turn = event_value(head);
            return true;
        } else if (event_kind(head) != EVENT_ALLOCATE_AGAIN) {
            take_heap_event(slot, event, head);
        } else { /* It is the first of a lap, or it makes no sense. */
            uint64_t after = reader->position;
            reader->position -= event_words(head);
            take_run(slot, after, *turn);
            reader->damaged |= reader->position != after;
            reader->position = after;
        }
    }
}

/* The reader goes through each spilled run as if that were still in its place. */
static __attribute__((noinline)) bool take_spilled(struct slot *slot, uint64_t end, uint32_t *turn,
                                                   bool takes_turn)
{
    struct ring_reader *reader = &slot->hooks.reader;
    bool has_stopped = false;
    for (const struct spilled *run;
         !has_stopped && (run = slot->spilled) && (int64_t)(end - run->start) > 0;) {
        if ((int64_t)(run->start - reader->position) > 0)
            reader->position = run->start;
        reader->data =
            (const uint64_t *)((uintptr_t)run->words - run->start % reader->capacity * sizeof(uint64_t));
        bool is_all = (int64_t)(end - run->end) >= 0;
        has_stopped = take_events(slot, is_all ? run->end : end, turn, takes_turn);
        if (!is_all)
            break;
        if (!has_stopped) {
            spill_drop_first(slot);
            spill_if_wanted();
        }
    }
    reader->data = slot_hook_words(slot->shared);
    return has_stopped;
}

ALWAYS_INLINE bool ingest_hooks(struct slot *slot, uint64_t end, uint32_t *turn, bool takes_turn)
{
    if (unlikely(slot->spilled) && take_spilled(slot, end, turn, takes_turn))
        return true;
    return !slot->spilled && (int64_t)(end - slot->hooks.reader.position) > 0 &&
           take_events(slot, end, turn, takes_turn);
}

bool ingest_up_to_heap(struct slot *slot, uint64_t end, uint32_t *turn)
{
    return ingest_hooks(slot, end, turn, false);
}

bool ingest_turn(struct slot *slot, uint64_t end, uint32_t *turn)
{
    return ingest_hooks(slot, end, turn, true);
}
