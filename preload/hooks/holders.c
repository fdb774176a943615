#include "preload/hooks/holders.h"

#include "preload/unwind/lock.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/modules.h"

#include <string.h>

static bool peek(uintptr_t address, void *bytes, size_t size)
{
    return address && memory_is_readable(address, size) && memcpy(bytes, (const void *)address, size);
}

/* The GOT entry that the call before `pc` went through, at once or by way of the PLT, or 0. */
static uintptr_t entry_called(uintptr_t pc)
{
    uint8_t call[ARCH_CALL_BYTES], stub[ARCH_PLT_PREFIX_BYTES + ARCH_JUMP_BYTES];
    if (!peek(pc - sizeof call, call, sizeof call))
        return 0;
    struct branch branch = arch_call_before(call + sizeof call, pc);
    if (branch.kind == BRANCH_DIRECT && peek(branch.address, stub, sizeof stub))
        branch = arch_jump_at(stub + arch_plt_prefix(stub), branch.address + arch_plt_prefix(stub));
    return branch.kind == BRANCH_THROUGH_SLOT ? branch.address : 0;
}

/* The answers are kept, because they cost system calls while others wait for the lock. */
static bool calls_directly(uintptr_t pc, const void *hook)
{
    enum { KEPT = 251 };
    static _Atomic uintptr_t answers[KEPT];
    uintptr_t answer = atomic_load_explicit(&answers[pc % KEPT], memory_order_relaxed);
    if (answer >> 1 != pc) {
        const void *callee;
        answer = pc << 1 | (peek(entry_called(pc), &callee, sizeof callee) && callee == hook);
        atomic_store_explicit(&answers[pc % KEPT], answer, memory_order_relaxed);
    }
    return answer & 1;
}

static void turn_into_frame(void *address)
{
    uint64_t *frame = address;
    const struct module *module = modules_find(*frame);
    *frame += module ? module->frame_offset : 0;
}

uint64_t holder_missing_frame(struct thread *thread, const void *lock, struct unwind_caller caller,
                              const void *hook)
{
    /* The taker may also have returned, and left the release to its caller. */
    const struct lock_site *site = holder_site(thread, lock);
    if (site->lock != lock || site->sp >= caller.sp || calls_directly(caller.pc, hook))
        return 0;
    uint64_t frame = site->pc - 1;
    const struct module *module = modules_permanent_at(frame);
    return module                                                  ? frame + module->frame_offset
           : unwind_lock_run(UNWIND_WAIT, turn_into_frame, &frame) ? frame
                                                                   : 0;
}
