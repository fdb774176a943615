"""What the signal handler's code may call, and what the library may show to the program."""

from harness import BUILD, LIBRARY, run

# Each is async-signal-safe in glibc, or is data.
HANDLER_IMPORTS = """
    __errno_location __libc_single_threaded
    __libc_stack_end __stack_chk_fail __stack_chk_guard _GLOBAL_OFFSET_TABLE_
    _dl_find_object _r_debug _DYNAMIC __ehdr_start clock_gettime getpid gettid
    bcmp memcmp memcpy memmove memset strlen strnlen pthread_self pthread_setcanceltype syscall next
    python_language
""".split()

HOOKS = """
    malloc calloc realloc free posix_memalign aligned_alloc memalign valloc pvalloc malloc_usable_size
    mmap mmap64 munmap mremap mprotect madvise sbrk brk umount umount2
    pthread_create thrd_create dlopen dlclose dladdr __gmon_start__ _exit _Exit quick_exit on_exit __cxa_atexit
    execve execv execvp execvpe execl execle execlp execveat fexecve posix_spawn posix_spawnp system popen
    sigaction __sigaction signal bsd_signal ssignal sysv_signal __sysv_signal sigignore sigset sigaltstack
    __monstartup monstartup profil
    pthread_sigmask sigprocmask sighold sigrelse sigblock sigsetmask sigwait sigwaitinfo sigtimedwait
    sigsuspend ppoll pselect epoll_pwait epoll_pwait2 sigpending signalfd
    setcontext clock_gettime clock getrusage times sched_yield
    exit _Fork clone prctl syscall longjmp _longjmp siglongjmp __longjmp_chk __asan_default_options
    pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_unlock pthread_rwlock_unlock
    pthread_rwlock_rdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock
    pthread_rwlock_wrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock
    pthread_mutex_trylock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock mincore pidfd_spawn pidfd_spawnp
    pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_cond_signal pthread_cond_broadcast
    __register_frame __register_frame_info __register_frame_info_bases __register_frame_table
    __register_frame_info_table __register_frame_info_table_bases
    __deregister_frame __deregister_frame_info __deregister_frame_info_bases
""".split()

OPERATORS_AND_API = "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "ringprof_"


def symbols(*arguments):
    return {line.split()[0] for line in run("nm", "--portability", *arguments).stdout.splitlines() if " " in line}


def test_the_handlers_code_imports_only_what_is_safe():
    objects = (BUILD / "tests/signal_safe_objects.txt").read_text().split(";")
    objects = [name for name in objects if not name.endswith(("/start.c.o", "/libunwind.c.o", "/versions.c.o"))]
    imports = symbols("--undefined-only", *objects) - symbols("--defined-only", "--extern-only", *objects)
    assert "syscall" in imports
    assert {name for name in imports if not name.startswith("__aarch64_")} - set(HANDLER_IMPORTS) == set()


def test_the_library_exports_only_hooks_and_the_api():
    versioned = symbols("--dynamic", "--defined-only", LIBRARY)
    exports = {name.split("@")[0] for name in versioned if not name.startswith("GLIBC_")}
    exports -= {"_init", "_fini", "GCC_3.0"}
    assert {name for name in exports if not name.startswith(OPERATORS_AND_API)} == set(HOOKS)


def test_the_library_needs_only_glibc():
    """By names that musl's loader takes for its own, so not glibc's loader."""
    needed = [line.split()[-1] for line in run("objdump", "-p", LIBRARY).stdout.splitlines() if "NEEDED" in line]
    assert [name for name in needed if not name.startswith(("libdl.", "libpthread."))] == ["libc.so.6"]
