#include "preload/hooks/altstack.h"

#include "common/unwind/arch.h"
#include "preload/clocks/signals.h"
#include "preload/hooks/jump.h"
#include "preload/next.h"
#include "preload/threads/thread.h"

#include <errno.h>
#include <sys/auxv.h>

/* What our handler needs above the kernel's frame, and what a small handler of the program's may. */
enum { HANDLER_BYTES = 2048 };

#define AUTODISARM (1U << 31) /* SS_AUTODISARM, which glibc's headers lack. */

/* On x86-64 the kernel's figure includes AMX's tiles, which it denies to a program with a smaller stack. */
static size_t bytes_for_a_signal(const stack_t *stack)
{
    enum { TILE_BYTES = ARCH_CALL_WORDS ? 8192 : 0 };
    enum { UNTOLD_BYTES = BY_PROCESSOR(3584, 5120) }; /* The most that a kernel needs if it does not say. */
    int saved_errno = errno;
    size_t frame = getauxval(AT_MINSIGSTKSZ) ?: UNTOLD_BYTES;
    errno = saved_errno;
    return (frame > TILE_BYTES && stack->ss_size < frame ? frame - TILE_BYTES : frame) + HANDLER_BYTES;
}

bool altstack_is_tight(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size < 2 * bytes_for_a_signal(stack);
}

bool altstack_is_tiny(const stack_t *stack)
{
    return stack->ss_size < bytes_for_a_signal(stack);
}

static bool holds(stack_t stack, uintptr_t address)
{
    return address - (uintptr_t)stack.ss_sp < stack.ss_size;
}

#define IS_ON(stack) holds(stack, (uintptr_t)__builtin_frame_address(0))

int altstack_exchange(const stack_t *stack, stack_t *old)
{
    stack_t ours = thread_signal_stack(local.thread), theirs = local.tight_stack, before;
    bool is_disarmed = IS_ON(theirs) && theirs.ss_flags & AUTODISARM, is_on = IS_ON(theirs) && !is_disarmed;
    if (stack && is_on) {
        errno = EPERM;
        return -1;
    }
    if (next.sigaltstack(stack && stack->ss_flags & SS_DISABLE ? &ours : stack, &before) != 0)
        return -1;
    if (stack)
        local.tight_stack = altstack_is_tight(stack) && !process_is_vfork_child() ? *stack : (stack_t){ 0 };
    theirs.ss_flags = is_on ? SS_ONSTACK : theirs.ss_flags & (int)AUTODISARM;
    if (old && before.ss_sp != ours.ss_sp)
        *old = before;
    else if (old)
        *old = theirs.ss_size && !is_disarmed ? theirs : (stack_t){ .ss_flags = SS_DISABLE };
    return 0;
}

/* The kernel does not let go of a stack that is in use, so these two run on ours. */
static void call_on_our_stack(void (*function)(void *), void *argument)
{
    stack_t ours = thread_signal_stack(local.thread);
    arch_call_on_stack(argument, function, (char *)ours.ss_sp + ours.ss_size);
}

static void stand_in(void *is_done)
{
    stack_t ours = thread_signal_stack(local.thread);
    *(bool *)is_done = syscall(SYS_sigaltstack, &ours, NULL) == 0;
}

void altstack_admit(uint64_t signals)
{
    bool is_tight = IS_ON(local.tight_stack), has_room = !is_tight;
    local.held_signals = signals;
    if (!signals || session.is_confined || (is_tight && !signals_use_alternate_stack()))
        return;
    int saved_errno = errno;
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    if (is_tight)
        call_on_our_stack(stand_in, &has_room);
    signals_mask(SIG_SETMASK, has_room ? mask & ~signals : mask);
    errno = saved_errno;
}

struct jump {
    const ucontext_t *context; /* Or else: */
    struct __jmp_buf_tag *target;
    int value;
    uint64_t mask;
};

static void finish_jump(void *argument)
{
    struct jump jump = *(struct jump *)argument; /* The next signal overwrites it. */
    signals_mask(SIG_SETMASK, jump.mask);
    if (jump.context)
        next.setcontext(jump.context);
    next.siglongjmp(jump.target, jump.value);
}

void altstack_leave(const ucontext_t *context, jmp_buf target, int value)
{
    if (likely(!IS_ON(local.tight_stack)) || !local.thread || session.is_confined ||
        holds(local.tight_stack, context ? *arch_register(context, ARCH_SP) : jump_sp(target)))
        return;
    int saved_errno = errno;
    struct jump jump = { context, target, value,
                         signals_mask(SIG_SETMASK, UINT64_MAX) & ~local.held_signals };
    if (local.tight_stack.ss_flags & AUTODISARM)
        local.tight_stack = (stack_t){ 0 }; /* Only a return would arm it again. */
    else
        syscall(SYS_sigaltstack, &local.tight_stack, NULL);
    errno = saved_errno;
    call_on_our_stack(finish_jump, &jump);
}
