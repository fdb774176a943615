/* stream.h: the shape of each kind of event, and the stack that one ends with. Survives any bytes. */
#pragma once

#include "collector/sources/rings/member.h"
#include "collector/store/stacks.h"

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
    [EVENT_SHORT] = 1,
};

static inline bool event_is_whole(uint64_t head)
{
    return event_words(head) - fixed_words[event_kind(head)] <= EVENT_MAX_WORDS &&
           fixed_words[event_kind(head)] && event_space(head) < SPACE_COUNT;
}

ALWAYS_INLINE uint32_t stream_read_stack(struct process *process, struct stream *stream,
                                         const uint64_t *event, uint64_t head)
{
    const uint64_t *frames = event + fixed_words[event_kind(head)];
    uint32_t kept = event_kept(head), fresh = event + event_words(head) - frames;
    if (unlikely(kept > stream->depth || kept + fresh > EVENT_MAX_DEPTH)) {
        stream->reader.damaged = true;
        return stack_add_marker(0, MARKER_LOST);
    }
    array_extend(&stream->nodes, kept + fresh + 1);
    if (!kept)
        stream->nodes.items[0] = event_truncated(head) || !fresh ? stack_add_marker(0, MARKER_TRUNCATED) : 0;
    if (unlikely(stream->jit_time_ns != process->jit.time_ns)) {
        stream->jit_time_ns = process->jit.time_ns;
        stack_renew(stream->nodes.items, kept, &process->jit);
    }
    uint32_t node = stream->nodes.items[kept];
    for (uint32_t i = 0; i < fresh; i++)
        stream->nodes.items[kept + i + 1] = node = stack_add_frame(node, frames[i], &process->jit);
    stream->depth = kept + fresh;
    return likely(node) ? node : stack_add_marker(0, MARKER_RINGPROF);
}
