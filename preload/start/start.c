/* start.c: decides whether to record, finds or starts the collector, and follows forks. */
#include "common/protocol/filter.h"
#include "common/protocol/launch.h"
#include "preload/api/api.h"
#include "preload/clocks/signals.h"
#include "preload/musl.h"
#include "preload/next.h"
#include "preload/rebind/rebind.h"
#include "preload/ring/modules.h"
#include "preload/runtimes/runtimes.h"
#include "preload/session/exit_scan.h"
#include "preload/session/exit_wait.h"
#include "preload/session/session.h"
#include "preload/threads/supplements.h"
#include "preload/unwind/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>

extern void *__dso_handle __attribute__((visibility("hidden")));

static bool started, has_joined, is_preloaded;

/* Not getenv(): a shell defines its own, which is not ready yet. */
static char **find_entry(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

static const char *variable(const char *name)
{
    char **entry = find_entry(name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

/* By a relative path, a child in another folder would not find the library, and its loader would complain. */
static void anchor_preload(const char *library)
{
    char **entry = find_entry("LD_PRELOAD"), whole[PATH_MAX];
    if (!entry || *library == '/' || !realpath(library, whole) || strpbrk(whole, " :$"))
        return;
    const char *list = variable("LD_PRELOAD"), *name = basename(library);
    for (struct bytes item; list_next(&list, ": ", &item);) {
        const char *first = item.data, *end = first + item.size;
        if (item.size < strlen(name) || memcmp(end - strlen(name), name, strlen(name)) != 0)
            continue;
        char *text = pages_map(strlen(*entry) + strlen(whole) + 1);
        if (text) {
            sprintf(text, "%.*s%s%s", (int)(first - *entry), *entry, whole, end);
            *entry = text;
        }
        return;
    }
}

static void export_session(void)
{
    static char entry[sizeof SESSION_VARIABLE + SESSION_TEXT_BYTES];
    snprintf(entry, sizeof entry, SESSION_VARIABLE "=%s", session.text);
    size_t count = 0;
    while (environ[count])
        count++;
    char **longer = pages_map((count + 2) * sizeof *longer);
    if (!longer)
        return;
    memcpy(longer, environ, count * sizeof *longer);
    longer[count] = entry;
    environ = longer;
    exit_scan_environment = (struct bytes){ longer, count * sizeof *longer };
}

/* Returns the name that the user knows the program by: that of the script or link that was run. */
static const char *find_program(void)
{
    const char *run = (const char *)getauxval(AT_EXECFN);
    run = run ? run : "";
    /* With no interpreter, the kernel ran the loader, and the loader the program. */
    if (!getauxval(AT_BASE))
        run = program_invocation_name;
    if (!getauxval(AT_BASE) || readlink("/proc/self/exe", own_places.program, PATH_MAX - 1) <= 0)
        strncpy(own_places.program, run, PATH_MAX - 1);
    bool by_descriptor = strncmp(run, "/proc/", 6) == 0 || strncmp(run, "/dev/fd/", 8) == 0;
    return basename(by_descriptor ? own_places.program : run);
}

/* /proc needs no answer from the collector. The socket serves where /proc is missing or closed to us. */
static int open_through_proc(void)
{
    enum { PID_OFFSET = SESSION_NAME_LENGTH + SESSION_TOKEN_LENGTH + 2 };
    char path[64], link[256], expected[64];
    const char *pid = session.text + PID_OFFSET, *dot = strchr(pid, '.');
    if (!dot)
        return -1;
    snprintf(path, sizeof path, "/proc/%.*s/fd/%d", (int)(dot - pid), pid, atoi(dot + 1));
    int length =
        snprintf(expected, sizeof expected, "/memfd:ringprof-%.*s", SESSION_NAME_LENGTH, session.text);
    ssize_t size = readlink(path, link, sizeof link);
    bool is_ours = size > 0 && memmem(link, size, expected, length);
    return is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

/* The lock lasts as long as any mapping does, forks' included, and tells the collector that somebody is left.
 */
static bool map_arena(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return false;
    struct arena *arena = (struct arena *)syscall(SYS_mmap, NULL, ARENA_HEADER_BYTES, PROT_READ | PROT_WRITE,
                                                  MAP_SHARED, fd, 0L);
    if (arena == MAP_FAILED)
        return false;
    session.settings = arena->settings;
    if (strcmp(arena->version, RINGPROF_VERSION) == 0 &&
        (session.settings.children || session.settings.root_pid == (uint32_t)process.pid)) {
        session.arena = arena;
        return true;
    }
    syscall(SYS_munmap, arena, ARENA_HEADER_BYTES);
    return false;
}

/* Go builds a child's environment from the one that the kernel gave it, which lacks the session. The name is
 * all that a process of the collector's own user needs. */
static bool find_parents_session(void)
{
    static const char prefix[] = "/memfd:ringprof-";
    enum { OVERLAP = sizeof prefix + SESSION_NAME_LENGTH };
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/maps", getppid());
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    memset(text, ' ', OVERLAP);
    for (ssize_t size;
         fd >= 0 && !*session.text && (size = read(fd, text + OVERLAP, sizeof text - OVERLAP)) > 0;) {
        const char *found = memmem(text, size + OVERLAP - SESSION_NAME_LENGTH, prefix, strlen(prefix));
        if (found)
            memcpy(session.text, found + strlen(prefix), SESSION_NAME_LENGTH);
        memmove(text, text + size, OVERLAP);
    }
    if (fd >= 0)
        close(fd);
    return *session.text;
}

/* A closed pipe or a full file must not end the program. */
static void complain(const struct launch_answer *answer)
{
    sighandler_t on_pipe = next.signal(SIGPIPE, SIG_IGN), on_size = next.signal(SIGXFSZ, SIG_IGN);
    dprintf(STDERR_FILENO, "ringprof: %s; " LAUNCH_GOES_ON "\n", answer->text);
    next.signal(SIGPIPE, on_pipe);
    next.signal(SIGXFSZ, on_size);
}

static void begin_recording(const char *library, const char *name)
{
    const char *modes = variable("RINGPROF_MODE");
    struct bytes mode;
    if (modes ? !list_next(&modes, ",", &mode) : !is_preloaded)
        return;
    if (strcmp(basename(own_places.program), "ringprof") == 0)
        return;

    filter_probe(USES_OF_THE_LIBRARY);
    anchor_preload(library);
    if (filter_lost_uses & USES_OF_A_START || !find_parents_session()) {
        static struct launch_answer answer;
        launch_collector(library, process.pid, name, LAUNCH_FOR_PRELOAD, &answer);
        if (answer.outcome != LAUNCH_RECORDING)
            complain(&answer);
        memcpy(session.text, answer.session, sizeof session.text);
    }
    export_session(); /* Also an empty one: the children need not try again. */
}

/* Each signal restarts a fork, so that of a large process would never finish. */
static _Thread_local uint64_t mask_at_fork __attribute__((tls_model("initial-exec")));

static void before_fork(void)
{
    if (session.is_confined)
        return;
    mask_at_fork = signals_hold();
    unwind_before_fork();
}

static void in_parent(void)
{
    if (session.is_confined)
        return;
    int saved_errno = errno;
    unwind_after_fork_in_parent();
    /* Before 2.28, no frame comes between fork() and its handlers. */
    signals_release(mask_at_fork,
                    strverscmp(gnu_get_libc_version(), "2.28") >= 0 ? SAMPLE_FORK : SAMPLE_HELD);
    errno = saved_errno;
}

static void in_child(void)
{
    if (session.is_confined) {
        process.shared = NULL; /* The kernel may not have cleared it. */
        return;
    }
    if (local.is_spawning) {
        process.shared = NULL;
        process_stop_recording();
        signals_mask(SIG_SETMASK, mask_at_fork);
        return;
    }
    int saved_errno = errno;
    pid_t parent_tid = local.thread ? local.thread->tid : 0;
    session_rejoin();
    timers_after_fork(parent_tid);
    signals_mask(SIG_SETMASK, mask_at_fork);
    errno = saved_errno;
}

extern void __sanitizer_print_stack_trace(void) __attribute__((weak));

/* Our exit handlers are registered before any other, and so run after all others and all destructors. Only a
 * sanitizer, or a program that loads us late or has a preinit array, can have been earlier. */
static bool exits_last(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_PREINIT_ARRAY)
            return false;
    return is_preloaded && !__sanitizer_print_stack_trace;
}

static void on_program_exit(int status, void *unused)
{
    (void)unused;
    process_modes();
    if (process_is_vfork_child())
        return;
    /* What is left of exit() comes first then: it takes locks that a parked thread may hold. */
    bool is_final = (exit_wait_is_due() || exit_scan_is_due()) && exits_last();
    if (is_final)
        fcloseall();
    exit_scan(is_final);
    session_announce_end(ENDING_EXIT, status);
    exit_wait(is_final);
    if (is_final)
        next._exit(status);
}

static void on_quick_exit(void)
{
    exit_scan(exits_last());
    exit_wait(exits_last());
}

static void (*unguarded_free)(void *);

static void guarded_free(void *block)
{
    loader_before_free();
    unguarded_free(block);
}

static void start_unwinder(const char *library)
{
    if (!_dl_find_object) {
        unguarded_free = next.free;
        next.free = guarded_free;
    }
    char folder[PATH_MAX] = "";
#ifdef RINGPROF_BUNDLE
    if (!launch_locate(library, RINGPROF_BUNDLE "/", folder))
        *folder = '\0';
#endif
    (void)library;
    unwind_set_supplier(supplement_fetch);
    unwind_start(module_number, folder);
    /* On AArch64 libunwind takes nearly all of the heap's first stretch. This has malloc fetch another now,
     * or it would do so at one of the program's first calls, when a limit or a filter may forbid it. */
    if (BY_PROCESSOR(false, true) && !next.is_malloc_hidden)
        next.free(next.malloc(64 << 10));
}

/* A tracer that stops the program on its way into each call, as strace does, lets a timer fire there. */
static void choose_timer(void)
{
    char text[512];
    struct shared_settings *settings = &session.settings;
    if (settings->safe_timer == SAFE_TIMER_ANY && !settings->accepts_eintr &&
        text_read("/proc/self/status", text, sizeof text) && strstr(text, "\nTracerPid:") &&
        !strstr(text, "\nTracerPid:\t0"))
        settings->safe_timer = SAFE_TIMER_USER;
}

static void join(const char *library, const char *name)
{
    int fd = open_through_proc();
    if (fd < 0)
        socket_request(session.text, CONTROL_JOIN, &fd);
    if (fd < 0)
        return;
    if (map_arena(fd)) {
        has_joined = true;
        session.hides_forks = syscall(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK) != 0;
        choose_timer();
        start_unwinder(library);
        /* For no library: before 2.28, to take handlers off at the exit can hang while another thread forks.
         */
        __register_atfork(before_fork, in_parent, in_child, NULL);
        on_exit(on_program_exit, NULL);
        exit_scan_prepare();
        rebind_prepare(session.settings.modes);
        __cxa_at_quick_exit(on_quick_exit, __dso_handle);
        session_join(fd, name);
        runtimes_start();
        modules_await_opening();
    }
    close(fd);
}

/* A program in pure Go may have a loader and yet no library. It starts its threads past our hooks, so it is
 * left to be sampled from outside. */
static bool needs_libraries(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED)
            return true;
    return false;
}

static void start(void)
{
    Dl_info self;
    const char *inherited = variable(SESSION_VARIABLE);
    session.is_confined = inherited && strcmp(inherited, SESSION_CONFINED) == 0;
    if (session.is_confined || (inherited && !needs_libraries()))
        return;
    if (inherited)
        filter_inherit(inherited);
    process.pid = getpid();
    if (getauxval(AT_SECURE) || !dladdr(&started, &self))
        return;
    unwind_note_start();
    own_places.library = (uintptr_t)self.dli_fbase;
    own_places.vdso = getauxval(AT_SYSINFO_EHDR);
    const char *name = find_program(), *preloads = variable("LD_PRELOAD");
    is_preloaded = preloads && strstr(preloads, basename(self.dli_fname));
    if (inherited)
        strncpy(session.text, inherited, sizeof session.text - 1);
    else
        begin_recording(self.dli_fname, name);
    if (*session.text)
        join(self.dli_fname, name);
}

const char *process_join_for_scopes(void)
{
    static struct launch_answer answer;
    char library[PATH_MAX + sizeof "/libringprof.so"];
    Dl_info self;
    void *map;
    /* The unwinder's modules are numbered for one recording alone. */
    if (has_joined || !own_places.library || !dladdr1(&started, &self, &map, RTLD_DL_LINKMAP) ||
        dlinfo(map, RTLD_DI_ORIGIN, library) != 0)
        return NULL;
    snprintf(library + strlen(library), sizeof library - strlen(library), "/%s", basename(self.dli_fname));
    process.pid = getpid();
    const char *name = find_program();
    launch_collector(library, process.pid, name, LAUNCH_FOR_SCOPES, &answer);
    if (answer.outcome != LAUNCH_RECORDING)
        return answer.text;
    memcpy(session.text, answer.session, sizeof session.text);
    join(library, name);
    return NULL;
}

/* A vfork child has another pid too, but only a fork's has lost the slots, and may have other memory there.
 */
static bool is_unseen_fork(void)
{
    if (likely(getpid() == process.pid))
        return false;
    int saved_errno = errno;
    const uint32_t *pid = &process.shared->pid;
    syscall(SYS_futex, pid, FUTEX_WAIT_PRIVATE, ~process.pid, &(struct timespec){ 0 });
    bool is_readable = errno != EFAULT;
    errno = saved_errno;
    return !is_readable || *pid != (uint32_t)process.pid;
}

uint32_t process_begin(void)
{
    if (process.modes && !is_unseen_fork())
        return process_known_modes();
    int saved_errno = errno;
    next_resolve();
    if (session.is_confined || musl_is_host()) {
        process_stop_recording();
    } else if (started) {
        uint64_t mask = signals_mask(SIG_SETMASK, UINT64_MAX);
        session_rejoin();
        signals_mask(SIG_SETMASK, mask);
    } else if (environ) { /* Otherwise libc itself has yet to start. */
        started = true;
        process_stop_recording();
        uint8_t before = inside_enter(INSIDE_US);
        start();
        inside_leave(before);
    }
    errno = saved_errno;
    return process.modes ? process_known_modes() : 0;
}

/* A preloaded library's constructor runs after those of the program's libraries. But every library's start-up
 * code calls this function first, if it exists. A -pg program has its own, which hides ours. */
EXPORT __attribute__((constructor)) void __gmon_start__(void)
{
    process_modes();
    if (musl_is_host())
        return;
    modules_after_load((uintptr_t)__builtin_return_address(0));
    rebind_after_load();
    runtimes_after_load((uintptr_t)__builtin_return_address(0));
}

/* So that ours come first, also where a library's constructor runs without that call. */
EXPORT int on_exit(void (*function)(int, void *), void *argument)
{
    process_modes();
    return next.on_exit(function, argument);
}

EXPORT int __cxa_atexit(void (*function)(void *), void *argument, void *library)
{
    process_modes();
    return next.__cxa_atexit(function, argument, library);
}

/* Otherwise AddressSanitizer refuses to start behind a preloaded library. Our hooks pass every call on to it.
 */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
