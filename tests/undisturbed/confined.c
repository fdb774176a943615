/* Programs that tighten their own limits, give up rights, or lock themselves in. */
#include "tests/undisturbed/scenario.h"

#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

static void marker_in_thread(void)
{
    in_small_thread(marker_thread);
}

static rlim_t mapped_bytes(void)
{
    char text[64] = "";
    REQUIRE(read(open("/proc/self/statm", O_RDONLY), text, sizeof text - 1) > 0);
    return atol(text) * getpagesize();
}

SCENARIO(no_descriptors)
{
    set_limit(RLIMIT_NOFILE, 0);
    in_child(marker_in_thread);
}
SCENARIO(no_file_size)
{
    set_limit(RLIMIT_FSIZE, 0);
    in_child(marker_in_thread);
}
SCENARIO(little_address_space)
{
    set_limit(RLIMIT_AS, mapped_bytes() + (6 << 20));
    in_child(marker_in_thread);
}

SCENARIO(no_address_space)
{
    allocate_and_free(1);
    set_limit(RLIMIT_AS, mapped_bytes());
    in_child(work);
    marker();
}

SCENARIO(no_queued_signals)
{
    set_limit(RLIMIT_SIGPENDING, 0);
    in_child(work);
    marker();
}

static void drop_root(void)
{
    if (geteuid() == 0)
        need(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
}

SCENARIO(memory_is_locked)
{
    need(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) == 0);
    drop_root();
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    marker_in_thread();
}

SCENARIO(root_is_dropped)
{
    drop_root();
    in_child(marker_in_thread);
}
SCENARIO(not_dumpable)
{
    prctl(PR_SET_DUMPABLE, 0);
    in_child(marker_in_thread);
}

HELPER(exec_as_nobody)
{
    drop_root();
    become("just_marker");
}

static void enter_namespaces(int flags)
{
    need(unshare(flags | (geteuid() == 0 ? 0 : CLONE_NEWUSER)) == 0);
}

SCENARIO(user_namespace)
{
    enter_namespaces(CLONE_NEWUSER);
    become("just_marker");
}
SCENARIO(network_namespace)
{
    enter_namespaces(CLONE_NEWNET);
    in_child(marker);
}
SCENARIO(pid_namespace)
{
    enter_namespaces(CLONE_NEWPID);
    in_child(marker_in_thread);
}
SCENARIO(changed_root)
{
    enter_namespaces(0);
    need(chroot(".") == 0);
    in_child(marker_in_thread);
}

SCENARIO(pid_namespace_with_no_proc)
{
    enter_namespaces(CLONE_NEWPID);
    need(chroot(".") == 0);
    in_child(marker_in_thread);
}

static void install(struct sock_filter *steps, unsigned short count, bool for_all_threads)
{
    struct sock_fprog filter = { count, steps };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    need(for_all_threads
             ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0
             : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define ANSWER(number, answer) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, answer)

static void forbid(int number, uint32_t answer)
{
    struct sock_filter steps[] = { LOAD_NUMBER, ANSWER(number, answer),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
    install(steps, sizeof steps / sizeof *steps, false);
}

SCENARIO(filter_leaves_us_alone)
{
    forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    in_child(marker_in_thread);
}
SCENARIO(filter_refuses_timers)
{
    forbid(SYS_timer_create, SECCOMP_RET_ERRNO | EPERM);
    in_child(work);
    marker();
}

SCENARIO(filter_kills_for_new_timers)
{
    forbid(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
    in_child(marker_in_thread);
    marker();
    become("just_marker");
}

SCENARIO(filter_holds_for_children)
{
    marker();
    forbid(SYS_timer_delete, SECCOMP_RET_KILL_PROCESS);
    in_child(marker_in_thread);
    become("just_marker");
}

/* With no system call, and without the cycle counter, which the strict mode takes away. */
static void *compute(void *unused)
{
    for (int i = 0; i < 1000000; i++)
        allocate_and_free(8);
    return unused;
}

static _Atomic int stage;

static void *compute_under_filter(void *unused)
{
    allocate_and_free(1);
    work();
    for (stage = 1; stage == 1;)
        continue;
    compute(unused);
    _exit(0);
}

SCENARIO(filter_allows_only_exit)
{
    marker();
    thread_start(compute_under_filter, NULL);
    while (stage == 0)
        usleep(1000);
    struct sock_filter steps[] = { LOAD_NUMBER, ANSWER(SYS_exit_group, SECCOMP_RET_ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS) };
    install(steps, sizeof steps / sizeof *steps, true);
    for (stage = 2;;)
        compute(NULL);
}

SCENARIO(strict_mode)
{
    marker();
    need(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    compute(NULL);
    syscall(SYS_exit, 0);
}
