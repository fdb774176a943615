#include "preload/runtimes/openmp/hooks.h"

#include "common/protocol/ticks.h"
#include "common/unwind/arch.h"
#include "preload/ring/emit.h"
#include "preload/runtimes/stacks.h"
#include "preload/unwind/modules.h"

#include <stdarg.h>
#include <sys/param.h>

/* None takes more words, and to pass on more than were given does no harm. */
typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                               uintptr_t);

/* What the runtime hands to each thread in place of the body's arguments. */
struct region {
    uintptr_t first_word; /* See HOOK_OPENS_READING. */
    void *body;
    void **arguments;
    int count;
    const struct library *library;
    struct team *team; /* NULL: it is not followed. */
    uint64_t serial;
};

static uint64_t now(void)
{
    return ticks_now(session.settings.has_counter);
}

static bool may_record(void)
{
    process_modes();
    return process.shared && local.thread && !local.inside && !session.is_confined && !process.has_left;
}

static void *map_once(void *_Atomic *place, size_t bytes)
{
    if (likely(*place))
        return *place;
    session.edits_stacks = true;
    return pages_once(place, bytes);
}

static struct teamwork *find_teamwork(void)
{
    return may_record() ? map_once(&local.thread->teamwork, sizeof(struct teamwork)) : NULL;
}

/* The signal handler sees the whole of one seat, or none. */
static void take_seat(struct seat *seat, struct seat taken)
{
    struct team *team = taken.team;
    taken.team = seat->team = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    *seat = taken;
    atomic_signal_fence(memory_order_seq_cst);
    seat->team = team;
}

static struct seat seat_in(const struct region *region)
{
    return (struct seat){ .team = region->team,
                          .serial = region->serial,
                          .runtime = region->library->module,
                          .us = region->library->us };
}

/* 0 if it is in no module. */
static uint64_t frame_at(uintptr_t address)
{
    const struct module *module = modules_known_at(address);
    return module ? address + module->frame_offset : 0;
}

/* What the caller called: a stub in the PLT, or a function that ends with the region and has jumped here. */
static uint64_t find_callee(struct unwind_caller caller)
{
    if (caller.pc % 4096 < ARCH_CALL_BYTES && !modules_known_at(caller.pc - ARCH_CALL_BYTES))
        return 0;
    struct branch call = arch_call_before((const uint8_t *)caller.pc, caller.pc);
    return call.kind == BRANCH_DIRECT ? frame_at(call.address) : 0;
}

/* Copies the caller's stack, for the workers' to continue from. */
static bool describe(struct team *team, const void *body, struct unwind_caller caller)
{
    struct thread *thread = local.thread;
    inside_enter(INSIDE_US);
    const struct unwind_stack *stack = stack_of_caller(thread, caller);
    thread->hooks.known = MIN(thread->hooks.known, stack->kept); /* It is not sent. */
    uint32_t depth = stack->depth;
    bool fits = depth && depth + 3 <= TEAM_MAX_FRAMES;
    if (fits) {
        memcpy(team->frames, stack->frames, depth * sizeof *stack->frames);
        team->frames[depth] = find_callee(caller);
        depth += team->frames[depth] != 0;
        team->frames[depth++] = FRAME_REGION;
        team->frames[depth++] = frame_at((uintptr_t)body) ?: (uintptr_t)body;
        team->depth = depth;
        team->truncated = stack->truncated;
    }
    inside_leave(INSIDE_PROGRAM);
    return fits;
}

static void open_region(struct teamwork *teamwork, struct region *region, struct unwind_caller caller)
{
    struct team *team = map_once(&teamwork->teams[teamwork->nesting], sizeof *team);
    if (!team || !describe(team, region->body, caller))
        return;
    teamwork->nesting++;
    atomic_store_explicit(&team->is_partial, false, memory_order_relaxed);
    region->team = team;
    region->serial = team->serial;
    const struct unwind_stack *own = teamwork->hooks.own;
    struct seat seat = seat_in(region);
    seat.opener_depth = own->depth;
    seat.opener_frame = own->frames[own->depth - 1];
    seat.phase_ticks = now();
    take_seat(&teamwork->seat, seat);
}

static struct arrival *arrival_of(const struct seat *seat, int number)
{
    return &seat->team->threads[number].arrivals[seat->barriers % 2];
}

static void send_phase(const struct seat *seat, uint64_t ticks, double weight, struct unwind_caller caller)
{
    uint64_t sum = 0, most = 0;
    for (int number = 0; number < seat->size; number++) {
        uint64_t busy = MIN(arrival_of(seat, number)->busy_ticks, ticks);
        sum += busy;
        most = MAX(most, busy);
    }
    struct thread *thread = local.thread;
    inside_enter(INSIDE_US);
    uint64_t head,
        *event = emit_reserve_stack(thread, &thread->hooks, 4, stack_of_caller(thread, caller), &head);
    if (event) {
        event[1] = (uint64_t)(weight * (double)ticks);
        event[2] = (uint64_t)(weight * (double)sum) / seat->size;
        event[3] = (uint64_t)(weight * (double)most);
        emit_commit(&thread->hooks, event, head | event_head(EVENT_PHASE, 0, seat->size));
    }
    inside_leave(INSIDE_PROGRAM);
}

/* All threads have met. There may be millions of phases a second, so a short one is sent only if it holds a
 * beat of the clock, and then stands for the whole beat. */
static void end_phase(struct seat *seat, uint64_t end_ticks, struct unwind_caller caller)
{
    enum { BEATS_IN_A_FEW_MS = 8 };
    uint64_t beat = session.settings.has_counter ? ticks_in_a_few_ms() / BEATS_IN_A_FEW_MS : MILLISECOND / 2;
    beat = UINT64_C(1) << (63 - __builtin_clzll(beat));
    uint64_t start_ticks = seat->phase_ticks;
    seat->phase_ticks = end_ticks;
    if ((end_ticks ^ start_ticks) < beat || end_ticks <= start_ticks || !seat->size ||
        seat->team->is_partial || !may_record() || !(process_modes() & MODES_SAMPLED))
        return;
    /* The others may have begun the next phase long before this thread woke. */
    if (end_ticks - start_ticks >= beat && seat->state == SEAT_WORKING) {
        seat->phase_ticks = start_ticks;
        for (int number = 0; number < seat->size; number++)
            seat->phase_ticks = MAX(seat->phase_ticks, MIN(arrival_of(seat, number)->ticks, end_ticks));
    }
    send_phase(seat, seat->phase_ticks - start_ticks,
               MAX((double)beat / (double)(end_ticks - start_ticks), 1), caller);
}

static void close_region(struct teamwork *teamwork, const struct region *region, const struct seat *outer,
                         struct unwind_caller caller)
{
    if (!region->team)
        return;
    teamwork->seat.state = SEAT_OPENING;
    end_phase(&teamwork->seat, now(), caller);
    atomic_store_explicit(&region->team->serial, region->serial + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    teamwork->nesting--;
    take_seat(&teamwork->seat, *outer);
}

/* Returns NULL if this thread is not followed. */
static struct seat *begin_body(const struct region *region, uint8_t glue)
{
    if (!region->team)
        return NULL;
    const struct library *library = region->library;
    struct teamwork *teamwork = find_teamwork();
    int number = library->get_thread_num();
    if (!teamwork || number >= TEAM_MAX_THREADS) {
        region->team->is_partial = true;
        return NULL;
    }
    struct seat *seat = &teamwork->seat;
    if (number)
        take_seat(seat, seat_in(region));
    else
        seat->size = library->get_num_threads();
    seat->level = library->get_level();
    seat->number = number;
    seat->glue = glue;
    seat->since_ticks = now();
    atomic_signal_fence(memory_order_seq_cst);
    seat->state = SEAT_WORKING;
    return seat;
}

static void stop_working(struct seat *seat, enum seat_state state)
{
    uint64_t ticks = now();
    seat->busy_ticks += ticks - seat->since_ticks;
    *arrival_of(seat, seat->number) = (struct arrival){ ticks, seat->busy_ticks };
    seat->state = state;
}

static void run_body(const struct region *region)
{
    struct seat *seat = begin_body(region, 1);
    ((void (*)(void *))region->body)(region->arguments);
    if (seat)
        stop_working(seat, SEAT_DONE);
}

static void run_forked_body(const int *id, const int *number, const struct region *region)
{
    struct seat *seat = begin_body(region, 2);
    region->library->invoke(region->body, *id, *number, region->count, region->arguments, &(void *){ NULL });
    if (seat)
        stop_working(seat, SEAT_DONE);
}

static uintptr_t hook_open(void *body, void **argument, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                           uintptr_t g, uintptr_t h)
{
    struct teamwork *teamwork = local.thread->teamwork;
    const struct binding *binding = teamwork->called;
    struct region region = { binding->kind == HOOK_OPENS_READING ? (uintptr_t)*argument : 0, body, argument,
                             .library = binding->library };
    struct seat outer = teamwork->seat;
    struct unwind_caller caller = UNWIND_CALLER();
    open_region(teamwork, &region, caller);
    uintptr_t result =
        ((any_function *)binding->real)((uintptr_t)run_body, (uintptr_t)&region, c, d, e, f, g, h);
    close_region(teamwork, &region, &outer, caller);
    return result;
}

static void hook_fork(void *place, int count, void *body, ...)
{
    struct teamwork *teamwork = local.thread->teamwork;
    const struct binding *binding = teamwork->called;
    void *arguments[count + 4]; /* Some versions read as many as fit in registers. */
    va_list list;
    va_start(list, body);
    for (int i = 0; i < count; i++)
        arguments[i] = va_arg(list, void *);
    va_end(list);
    struct region region = { 0, body, arguments, count, .library = binding->library };
    struct seat outer = teamwork->seat;
    struct unwind_caller caller = UNWIND_CALLER();
    open_region(teamwork, &region, caller);
    ((void (*)(void *, int, void *, ...))binding->real)(place, 1, (void *)run_forked_body, &region);
    close_region(teamwork, &region, &outer, caller);
}

static uintptr_t hook_wait(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                           uintptr_t g, uintptr_t h)
{
    struct teamwork *teamwork = local.thread->teamwork;
    const struct binding *binding = teamwork->called;
    struct seat *seat = &teamwork->seat;
    stop_working(seat, SEAT_WAITING);
    uintptr_t result = ((any_function *)binding->real)(a, b, c, d, e, f, g, h);
    seat->state = SEAT_WORKING;
    seat->since_ticks = now();
    if (binding->kind == HOOK_MEETS) {
        if (seat->opener_depth)
            end_phase(seat, seat->since_ticks, UNWIND_CALLER());
        seat->busy_ticks = 0;
        seat->barriers++;
    }
    return result;
}

uintptr_t openmp_choose(const struct binding *binding)
{
    struct teamwork *teamwork = find_teamwork();
    if (!teamwork)
        return binding->real;
    teamwork->called = binding;
    const struct seat *seat = &teamwork->seat;
    /* The barrier may be that of an inner region which no hook saw. */
    if (binding->kind >= HOOK_MEETS)
        return seat->team && seat->state == SEAT_WORKING && seat->runtime == binding->library->module &&
                       seat->level == binding->library->get_level()
                   ? (uintptr_t)hook_wait
                   : binding->real;
    /* A runtime may make one of its functions out of another. */
    if ((seat->team && seat->state == SEAT_OPENING) || teamwork->nesting == TEAM_MAX_NESTING)
        return binding->real;
    return binding->kind == HOOK_FORKS ? (uintptr_t)hook_fork : (uintptr_t)hook_open;
}
