/* start.c: loads libunwind and lists the modules. The only file here that is not signal-safe. */
#include "preload/unwind/start.h"

#include "common/base/clone.h"
#include "common/base/system.h"
#include "common/unwind/libunwind.h"
#include "preload/unwind/lookup.h"
#include "preload/unwind/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

static size_t permanent_count; /* The first modules in the loader's list. */
static _Atomic(void *) initialising_thread;

bool unwind_is_initialising(void)
{
    return initialising_thread == __builtin_thread_pointer();
}

/* A function for clone(). Its result is in `tables_library`. */
static int initialise_without_pipe(void *unused)
{
    (void)unused;
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0 ||
        syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }, NULL) != 0)
        return 0;
    initialising_thread = __builtin_thread_pointer();
    libunwind_initialise();
    initialising_thread = NULL;
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return 0;
}

/* Other threads could open no file meanwhile, so then a clone with a limit of its own makes the call. */
static void initialise_in_clone(void)
{
    static _Alignas(16) char stack[32768];
    uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
    long child =
        clone_run(initialise_without_pipe, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    signals_mask(SIG_SETMASK, mask);
}

static bool load_libunwind(const char *folder)
{
    char file[PATH_MAX + sizeof LIBUNWIND_FILE];
    stpcpy(stpcpy(file, folder), LIBUNWIND_FILE);
    if (!libunwind_open(file))
        return false;
    if (is_single_threaded())
        initialise_without_pipe(NULL);
    else
        initialise_in_clone();
    return tables_library.space;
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
    modules_add_permanent(info);
}

static int add_listed(struct dl_phdr_info *info, size_t size, void *left)
{
    (void)size;
    if (info->dlpi_addr && info->dlpi_addr == _r_debug.r_ldbase)
        first_frames.loader_entry = info->dlpi_addr + ((const ElfW(Ehdr) *)info->dlpi_addr)->e_entry;
    unwind_lock_run(UNWIND_WAIT, add_module, info);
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
    dl_iterate_phdr(count_module, &permanent_count);
}

bool unwind_start(unwind_module_namer *namer, const char *libunwind_folder)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started))
        return tables_library.space;

    int saved_errno = errno;
    if (!permanent_count)
        unwind_note_start();
    first_frames.coroutine_return = find_coroutine_return();
    modules_set_namer(namer);
    dl_iterate_phdr(add_listed, &(size_t){ permanent_count });
    bool loaded = load_libunwind(libunwind_folder);
    if (!loaded)
        dlerror(); /* The program must not find our error. */
    errno = saved_errno;
    return loaded;
}
