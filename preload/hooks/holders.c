#include "preload/hooks/holders.h"

#include "preload/unwind/gate.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/modules.h"

#include <string.h>

static bool peek(uintptr_t address, void *bytes, size_t size)
{
    return address && memory_is_readable(address, size) && memcpy(bytes, (const void *)address, size);
}

#ifdef __x86_64__
static uintptr_t relative_to(uintptr_t end, const uint8_t *operand)
{
    int32_t distance;
    memcpy(&distance, operand, sizeof distance);
    return end + distance;
}

/* The GOT entry that the call before `pc` went through, at once or by way of the PLT, or 0. */
static uintptr_t entry_called(uintptr_t pc)
{
    uint8_t call[6], stub[11];
    if (!peek(pc - sizeof call, call, sizeof call))
        return 0;
    uintptr_t target = relative_to(pc, call + 2);
    if (call[0] == 0xff && call[1] == 0x15) /* call *entry(%rip) */
        return target;
    if (call[1] != 0xe8 || !peek(target, stub, sizeof stub))
        return 0;
    size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += stub[at] == 0xf2;                                       /* bnd */
    return stub[at] == 0xff && stub[at + 1] == 0x25 ? relative_to(target + at + 6, stub + at + 2) : 0;
}
#else
static uintptr_t entry_called(uintptr_t pc)
{
    uint32_t call, stub[3];
    if (!peek(pc - sizeof call, &call, sizeof call) || call >> 26 != 0x25) /* bl */
        return 0;
    uintptr_t target = pc - sizeof call + ((int32_t)(call << 6) >> 4);
    if (!peek(target, stub, sizeof stub))
        return 0;
    size_t at = stub[0] == 0xd503245f; /* bti c */
    uint32_t adrp = stub[at], load = stub[at + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) /* x16, then ldr x17, [x16] */
        return 0;
    int64_t pages = (int32_t)((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) >> 11;
    return page_start(target + at * sizeof call) + pages * PAGE + (load >> 10 & 0xfff) * sizeof(uintptr_t);
}
#endif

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
    const struct module *module = modules_lasting_at(frame);
    return module ? frame + module->frame_offset : gate_run(GATE_WAIT, turn_into_frame, &frame) ? frame : 0;
}
