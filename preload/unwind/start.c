/* start.c: loads libunwind and meets the modules. The only part of the unwinder that is not signal-safe. */
#include "preload/unwind/start.h"

#include "preload/unwind/arch.h"
#include "preload/unwind/learn.h"
#include "preload/unwind/memory.h"
#include "preload/unwind/tables.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* libunwind's header turns each name into the symbol for this processor. */
#define QUOTE(text) #text
#define FIND(library, name) dlsym(library, QUOTE(name))

static size_t lasting_count; /* The first modules in the loader's list. */
static _Atomic(void *) initialising_thread;

bool unwind_is_initialising(void)
{
    return initialising_thread == __builtin_thread_pointer();
}

/* libunwind before 1.8 opens a pipe when it is first used, and keeps it, unless it cannot. It needs the pipe
 * only for its local API. */
static bool initialise_without_pipe(__typeof__(unw_set_caching_policy) *set_policy, unw_addr_space_t space)
{
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0 ||
        syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }, NULL) != 0)
        return false;
    initialising_thread = __builtin_thread_pointer();
    bool done = set_policy(space, UNW_CACHE_NONE) == 0;
    initialising_thread = NULL;
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return done;
}

struct initialisation {
    __typeof__(unw_set_caching_policy) *set_policy;
    unw_addr_space_t space;
    bool done;
};

static int initialise(void *argument)
{
    struct initialisation *call = argument;
    call->done = initialise_without_pipe(call->set_policy, call->space);
    return 0;
}

/* Other threads could open no file meanwhile, so then a clone with a limit of its own makes the call. */
static bool initialise_unnoticed(struct initialisation call)
{
    static _Alignas(16) char stack[32768];
    if (__libc_single_threaded)
        return initialise_without_pipe(call.set_policy, call.space);
    uint64_t all = UINT64_MAX, before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int child = clone(initialise, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, &call);
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return call.done;
}

/* RTLD_LOCAL, or its _Unwind_* functions would take over the exceptions of C++ libraries in a C program. */
static bool load_libunwind(void)
{
    void *library = dlopen(ARCH_LIBUNWIND, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    __typeof__(unw_create_addr_space) *create_space = FIND(library, unw_create_addr_space);
    __typeof__(unw_set_caching_policy) *set_policy = FIND(library, unw_set_caching_policy);
    struct libunwind found = { .init_remote = FIND(library, unw_init_remote),
                               .step = FIND(library, unw_step),
                               .get_reg = FIND(library, unw_get_reg),
                               .reg_states_iterate = FIND(library, unw_reg_states_iterate),
                               .search_unwind_table = FIND(library, UNW_OBJ(dwarf_search_unwind_table)) };
    if (!create_space || !set_policy || !found.init_remote || !found.step || !found.get_reg ||
        !found.reg_states_iterate || !found.search_unwind_table)
        return false;
    found.space = create_space(&tables_accessors, 0);
    if (!found.space || !initialise_unnoticed((struct initialisation){ set_policy, found.space, false }))
        return false;
    tables_library = found;
    return true;
}

static uintptr_t find_coroutine_return(void)
{
    static ucontext_t context;
    uintptr_t stack[16];
    context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&context, unwind_before_fork, 0); /* Never run. */
    context.uc_stack.ss_sp = NULL;
    return *arch_entry_return_slot(&context);
}

static void add_module(void *info)
{
    modules_add_lasting(info);
}

static int meet_module(struct dl_phdr_info *info, size_t size, void *left)
{
    (void)size;
    if (info->dlpi_addr && info->dlpi_addr == _r_debug.r_ldbase)
        learn_landmarks.loader_entry = info->dlpi_addr + ((const ElfW(Ehdr) *)info->dlpi_addr)->e_entry;
    gate_run(GATE_WAIT, add_module, info);
    return !--*(size_t *)left;
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(size_t *)count;
    return 0;
}

void unwind_note_start(void)
{
    own_stack_note_main_thread();
    dl_iterate_phdr(count_module, &lasting_count);
}

bool unwind_start(unwind_module_namer *namer)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started))
        return tables_library.space;

    int saved_errno = errno;
    if (!lasting_count)
        unwind_note_start();
    learn_landmarks.coroutine_return = find_coroutine_return();
    modules_set_namer(namer);
    dl_iterate_phdr(meet_module, &(size_t){ lasting_count });
    bool loaded = load_libunwind();
    if (!loaded)
        dlerror(); /* The program must not find our error. */
    errno = saved_errno;
    return loaded;
}
