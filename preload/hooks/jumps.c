/* jumps.c: a signal handler may interrupt a hook and jump away or exit, so that the hook never finishes.
 * Nor does a jump run the cleanup that stops a block's timer. */
#include "preload/api/api.h"
#include "preload/hooks/altstack.h"
#include "preload/hooks/jump.h"
#include "preload/hooks/locks.h"
#include "preload/next.h"
#include "preload/session/exit_scan.h"
#include "preload/threads/thread.h"

static void abandon_hook(void)
{
    next_resolve();
    local.is_waiting = false;
    local.new_size = 0;
    local.deleting = NULL;
    if (likely(!local.inside))
        return;
    if (local.thread && process.shared)
        thread_abandon_event(local.thread);
    inside_leave(INSIDE_PROGRAM);
}

static inline void leave_frames(const jmp_buf target)
{
    if (unlikely(local.awaited_lock))
        locks_unwind(jump_sp(target));
    if (unlikely(local.thread && local.thread->timers))
        timers_unwind(jump_sp(target));
}

/* Not declared noreturn, so that the call is a jump: glibc checks where it comes from. */
#define JUMP(function, symbol, real)                     \
    EXPORT void function(jmp_buf, int) __asm__(symbol);  \
    void function(jmp_buf target, int value)             \
    {                                                    \
        abandon_hook();                                  \
        leave_frames(target);                            \
        altstack_leave(NULL, target, value);             \
        void (*volatile jump)(jmp_buf, int) = next.real; \
        jump(target, value);                             \
    }

JUMP(hook_longjmp, "longjmp", siglongjmp)
JUMP(hook_bsd_longjmp, "_longjmp", siglongjmp)
JUMP(hook_siglongjmp, "siglongjmp", siglongjmp)
JUMP(hook_checked_longjmp, "__longjmp_chk", __longjmp_chk)

EXPORT int setcontext(const ucontext_t *context)
{
    abandon_hook();
    altstack_leave(context, NULL, 0);
    return next.setcontext(context);
}

EXIT_ENTRY(exit, hook_exit);

__attribute__((used)) void hook_exit(int status);

void hook_exit(int status)
{
    abandon_hook();
    void (*volatile jump)(int) = next.exit;
    jump(status);
}
