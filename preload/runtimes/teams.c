#include "preload/runtimes/teams.h"

#include <sys/param.h>

static uint32_t skip(const struct unwind_stack *own, uint32_t index, uint16_t module, bool is_inside)
{
    while (index < own->depth && (own->frames[index] >> FRAME_MODULE_SHIFT == module) == is_inside)
        index++;
    return index;
}

/* The first of the thread's own frames that belongs to the region, or UINT32_MAX if that cannot be told. */
static uint32_t find_start(const struct seat *seat, const struct unwind_stack *own)
{
    uint32_t start = seat->opener_depth;
    if (start ? start > own->depth || own->frames[start - 1] != seat->opener_frame
              : own->truncated || (start = skip(own, 0, seat->runtime, false)) == own->depth)
        return UINT32_MAX;
    if (seat->state != SEAT_WORKING && seat->state != SEAT_WAITING)
        return start;
    /* With the runtime's frames left in, a body that has jumped to libc would pass for the runtime. */
    start = skip(own, skip(own, start, seat->us, true), seat->runtime, true);
    return MIN(start + seat->glue, own->depth - 1);
}

static void append(struct continued *to, uint32_t *depth, const uint64_t *frames, uint32_t count)
{
    uint32_t at = *depth, end = at + count;
    if (to->stack.kept == at) {
        for (uint32_t limit = MIN(end, to->stack.depth); at < limit && to->frames[at] == *frames; at++)
            frames++;
        to->stack.kept = at;
    }
    for (; at < end; at++) {
        to->frames[at] = *frames++;
        __asm__(""); /* Keeps the compiler from calling memcpy. */
    }
    *depth = end;
}

static bool join(struct continued *to, const struct seat *seat, const struct unwind_stack *own)
{
    const struct team *team = seat->team;
    if (!team || team->serial != seat->serial)
        return false;
    uint32_t start = find_start(seat, own), outer = team->depth, depth = 0;
    if (start > own->depth || outer + own->depth - start > EVENT_MAX_DEPTH)
        return false;
    to->stack.kept = 0;
    append(to, &depth, team->frames, outer - 2);
    append(
        to, &depth,
        (uint64_t[]){ seat->state >= SEAT_WAITING ? FRAME_BARRIER : FRAME_REGION, team->frames[outer - 1] },
        2);
    append(to, &depth, own->frames + start, own->depth - start);
    to->stack = (struct unwind_stack){ to->frames, depth, to->stack.kept, team->truncated };
    /* The opener may have gone on to its next region meanwhile. */
    atomic_thread_fence(memory_order_acquire);
    return team->serial == seat->serial;
}

const struct unwind_stack *teams_continue(struct thread *thread, struct channel *channel,
                                          const struct unwind_stack *own)
{
    struct teamwork *teamwork = thread->teamwork;
    struct continued *to = channel == &thread->hooks ? &teamwork->hooks : &teamwork->samples;
    to->own = own;
    if (join(to, &teamwork->seat, own))
        return &to->stack;
    if (to->stack.depth) /* The channel's previous stack was not the walker's. */
        channel->known = 0;
    to->stack.depth = 0;
    return own;
}
