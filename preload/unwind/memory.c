#include "preload/unwind/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An SP further than this below the known part is taken to be on another stack, without asking. */
enum { LONGEST_EXTENSION = 8 << 20 };

extern void *__libc_stack_end;
static void *main_thread;

/* The kernel copies the new mask in before it looks at `how`. Unlike process_vm_readv() or a pipe, this call
 * passes every sandbox and needs no descriptor; unlike mincore(), it knows about guard pages. */
static bool page_is_readable(uintptr_t page)
{
    int saved_errno = errno;
    bool readable = page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EINVAL;
    errno = saved_errno;
    return readable;
}

bool memory_is_readable(uintptr_t address, size_t size)
{
    if (address + size < address)
        return false;
    for (uintptr_t page = page_start(address); page < address + size; page += PAGE)
        if (!page_is_readable(page))
            return false;
    return true;
}

void memory_move(struct reader *reader, uintptr_t address)
{
    if (memory_is_readable(address, WORD))
        memory_show(reader, page_start(address), page_start(address + WORD - 1) + PAGE);
}

void own_stack_note_main_thread(void)
{
    if (syscall(SYS_gettid) == syscall(SYS_getpid))
        main_thread = __builtin_thread_pointer();
}

/* glibc puts a thread's control block at the top of its stack, also of one that the program supplies. */
void own_stack_init(struct own_stack *stack)
{
    void *thread = __builtin_thread_pointer();
    uintptr_t top = page_start((uintptr_t)(thread == main_thread ? __libc_stack_end : thread));
    *stack = (struct own_stack){ .low = top, .high = top + PAGE };
}

bool own_stack_reaches(struct own_stack *stack, uintptr_t sp)
{
    if (sp >= stack->low)
        return sp < stack->high;
    if (sp < stack->floor || stack->low - sp > LONGEST_EXTENSION)
        return false;
    /* Upwards, because a read below the main thread's stack would make it grow. */
    for (uintptr_t page = page_start(sp); page < stack->low; page += PAGE) {
        if (!page_is_readable(page)) {
            stack->floor = page + PAGE;
            return false;
        }
    }
    stack->low = page_start(sp);
    return true;
}
