#include "collector/sources/attached/tracee.h"

#include "collector/system/kernel.h"
#include "collector/system/proc.h"
#include "common/protocol/filter.h"

#ifdef __x86_64__

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>

enum {
    EVENT_STOP = 128,
    SYSCALL_STOP = SIGTRAP | 0x80,
    SYSCALL_BYTES = 2,
    PATIENCE_NS = 300000,
    CALL_GETRANDOM = 318,
    MOST_BYTES = 0x7ffff000, /* In one call. */
    /* The kernel's own results. The second has a call begin again unless a handler runs, and then fail with
       EINTR. */
    RESTART = -512,
    RESTART_UNLESS_HANDLED = -514,
};

static long trace(int request, pid_t tid, uintptr_t address, const void *data)
{
    return syscall(SYS_ptrace, (long)request, (long)tid, address, data);
}

const char *tracee_obstacle(pid_t pid)
{
    static char text[4096];
    if (!filter_spares(SYS_ptrace) || (trace(PTRACE_PEEKUSER, -1, 0, NULL) != 0 && errno != ESRCH))
        return "a seccomp filter forbids ptrace";
    snprintf(text, sizeof text, "/proc/%d/mem", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC), scope = fd < 0 ? kernel_ptrace_scope() : 0;
    if (scope)
        snprintf(text, sizeof text, "Yama forbids ptrace (kernel.yama.ptrace_scope is %d)", scope);
    if (fd < 0)
        return scope ? text : "its memory is closed to ptrace";
    close(fd);
    return proc_read(text, sizeof text, "%d/status", pid) && !strstr(text, "\nTracerPid:\t0")
               ? "another tracer has it"
               : NULL;
}

bool tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid)
{
    *tracee = (struct tracee){ .pid = pid, .tid = tid };
    if (trace(PTRACE_SEIZE, tid, 0, (void *)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    trace(PTRACE_INTERRUPT, tid, 0, NULL);
    return true;
}

/* wait() would take the signal that it has stopped for, which would be lost if we died then. */
static bool has_stopped(struct tracee *tracee)
{
    siginfo_t info;
    if (trace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) != 0 ||
        trace(PTRACE_GETREGS, tracee->tid, 0, &tracee->registers) != 0)
        return false;
    tracee->signal = info.si_code >> 8 == EVENT_STOP ? 0 : info.si_signo;
    tracee->state = TRACEE_STOPPED;
    return true;
}

void tracee_check(struct tracee *tracee, bool may_reap)
{
    int status = 0;
    if (has_stopped(tracee) || !may_reap)
        return;
    pid_t found = waitpid(tracee->tid, &status, __WALL | WNOHANG);
    if (found < 0 && tracee->tid != tracee->pid) /* An exec gives it the first thread's id. */
        found = waitpid(tracee->tid = tracee->pid, &status, __WALL | WNOHANG);
    if (found > 0 && WIFSTOPPED(status))
        has_stopped(tracee);
    else if (found)
        tracee->state = TRACEE_FREE;
}

bool tracee_registers(const struct tracee *tracee, ucontext_t *context)
{
    const struct user_regs_struct *from = &tracee->registers;
    const uint64_t values[] = { from->r8,  from->r9,  from->r10, from->r11, from->r12, from->r13,
                                from->r14, from->r15, from->rdi, from->rsi, from->rbp, from->rbx,
                                from->rdx, from->rax, from->rcx, from->rsp, from->rip };
    memcpy(context->uc_mcontext.gregs, values, sizeof values);
    return (int64_t)from->orig_rax >= 0;
}

static uint64_t peek(const struct tracee *tracee, uint64_t address)
{
    uint64_t word = 0;
    trace(PTRACE_PEEKDATA, tracee->tid, address, &word);
    return word;
}

/* Sets the buffer and the size to the first piece of a vector that is not yet done. */
static void find_piece(const struct tracee *tracee, uint64_t vector, uint64_t count,
                       struct user_regs_struct *call)
{
    uint64_t done = tracee->registers.rax;
    call->rdx = 0;
    for (; count && !call->rdx; count--, vector += sizeof(struct iovec)) {
        uint64_t size = peek(tracee, vector + offsetof(struct iovec, iov_len));
        if (done < size) {
            call->rsi = peek(tracee, vector) + done;
            call->rdx = size - done;
        }
        done -= size;
    }
}

/* The path of the descriptor that the call was made on. */
static const char *file_of(const struct tracee *tracee)
{
    static char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", tracee->pid, tracee->tid,
             (int)tracee->registers.rdi);
    return path;
}

/* A datagram that is shorter than the buffer is complete. */
static bool waits_for_all(const struct tracee *tracee, uint64_t flags)
{
    char protocol[32] = "";
    return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
           getxattr(file_of(tracee), "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0);
}

/* No stop cuts a write to a file short. */
static bool is_stream(const struct tracee *tracee)
{
    struct stat status;
    return stat(file_of(tracee), &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode));
}

/* Makes the registers of a call that goes on with a transfer. Returns the bytes that it asks for: 0 if there
 * is none, or it is complete. */
static uint64_t find_rest(const struct tracee *tracee, struct user_regs_struct *call)
{
    const struct user_regs_struct *cut = &tracee->registers;
    uint64_t number = cut->orig_rax;
    *call = *cut;
    call->rip -= SYSCALL_BYTES;
    call->orig_rax = -1;
    call->rax = number;
    if (number == SYS_sendfile)
        return call->r10 = cut->rax < cut->r10 && cut->rax < MOST_BYTES ? cut->r10 - cut->rax : 0;
    if (number == SYS_writev) {
        call->rax = SYS_write;
        find_piece(tracee, cut->rsi, cut->rdx, call);
    } else if ((number == SYS_sendmsg && !(cut->rdx & MSG_DONTWAIT)) ||
               (number == SYS_recvmsg && waits_for_all(tracee, cut->rdx) &&
                !peek(tracee, cut->rsi + offsetof(struct msghdr, msg_control)))) {
        call->rax = number == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
        call->r10 = cut->rdx;
        call->r8 = call->r9 = 0;
        find_piece(tracee, peek(tracee, cut->rsi + offsetof(struct msghdr, msg_iov)),
                   peek(tracee, cut->rsi + offsetof(struct msghdr, msg_iovlen)), call);
    } else if (number == SYS_write || (number == SYS_sendto && !(cut->r10 & MSG_DONTWAIT)) ||
               (number == SYS_recvfrom && waits_for_all(tracee, cut->r10))) {
        call->rsi += cut->rax;
        call->rdx = cut->rax < cut->rdx ? cut->rdx - cut->rax : 0;
    } else {
        return 0;
    }
    return call->rdx && cut->rax < MOST_BYTES && is_stream(tracee) ? call->rdx : 0;
}

static bool is_endless(const struct tracee *tracee)
{
    enum { MEMORY_DEVICES = 1, ZERO = 5, RANDOM = 8, URANDOM = 9 };
    struct stat status;
    return stat(file_of(tracee), &status) == 0 && S_ISCHR(status.st_mode) &&
           major(status.st_rdev) == MEMORY_DEVICES &&
           (minor(status.st_rdev) == ZERO || minor(status.st_rdev) == RANDOM ||
            minor(status.st_rdev) == URANDOM);
}

/* The size of a call that was cut short and can as well begin again, or 0. */
static uint64_t repeatable_bytes(const struct tracee *tracee)
{
    const struct user_regs_struct *cut = &tracee->registers;
    uint64_t size = cut->orig_rax == CALL_GETRANDOM ? cut->rsi : cut->orig_rax == SYS_read ? cut->rdx : 0;
    /* Older kernels have a lower limit for these, which is no whole number of pages. */
    bool is_cut = cut->rax < size && cut->rax % 4096 == 0 && cut->rax < MOST_BYTES;
    return is_cut && (cut->orig_rax != SYS_read || is_endless(tracee)) ? size : 0;
}

/* Returns its status, or -1. It is interrupted once `patience_ns` have passed, unless that is 0. The end of a
 * first thread is not reported while we hold another. */
static int await(const struct tracee *tracee, int64_t patience_ns)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int64_t limit_ns = patience_ns ? clock_ns(CLOCK_MONOTONIC) + patience_ns : INT64_MAX;
    int status;
    pid_t found;
    for (struct proc_status thread; !(found = waitpid(tracee->tid, &status, __WALL | WNOHANG));) {
        if (clock_ns(CLOCK_MONOTONIC) >= limit_ns) {
            trace(PTRACE_INTERRUPT, tracee->tid, 0, NULL);
            limit_ns = INT64_MAX;
        }
        if (sigtimedwait(&child, NULL, &(struct timespec){ 0, PATIENCE_NS }) < 0 &&
            proc_status(tracee->tid, &thread) && thread.state == 'Z')
            return -1;
    }
    return found > 0 && WIFSTOPPED(status) ? status : -1;
}

/* Lets it run to the next edge of a system call. Returns false if something else comes first, but for an
 * interruption of ours that came late. */
static bool reach_edge(struct tracee *tracee, int64_t patience_ns)
{
    int status;
    do
        status = trace(PTRACE_SYSCALL, tracee->tid, 0, NULL) == 0 ? await(tracee, patience_ns) : -1;
    while (status >> 8 == (EVENT_STOP << 8 | SIGTRAP));
    tracee->signal = WSTOPSIG(status) == SYSCALL_STOP || status >> 16 ? 0 : WSTOPSIG(status);
    return status >= 0 && WSTOPSIG(status) == SYSCALL_STOP;
}

/* Has it make the call with an interruption pending, so that it does not wait. Before and after, its
 * registers are those of a short transfer. Some calls then do nothing at all, so now and again one is given a
 * moment. */
static int64_t attempt(struct tracee *tracee, struct user_regs_struct *call)
{
    bool is_patient = tracee->vain_attempts % 8 == 1;
    bool is_made = trace(PTRACE_SETREGS, tracee->tid, 0, call) == 0 && reach_edge(tracee, 0) &&
                   (is_patient || trace(PTRACE_INTERRUPT, tracee->tid, 0, NULL) == 0) &&
                   reach_edge(tracee, is_patient ? PATIENCE_NS : 0) &&
                   trace(PTRACE_GETREGS, tracee->tid, 0, call) == 0;
    int64_t result = is_made ? (int64_t)call->rax : 0;
    tracee->registers.rax += result > 0 ? result : 0;
    tracee->vain_attempts += result <= 0;
    trace(PTRACE_SETREGS, tracee->tid, 0, &tracee->registers);
    return result;
}

/* Returns false if it has to wait. */
static bool finish_transfer(struct tracee *tracee)
{
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + MILLISECOND, result = 1;
    struct user_regs_struct call;
    while (result > 0 && !tracee->signal && find_rest(tracee, &call)) {
        if (clock_ns(CLOCK_MONOTONIC) > limit_ns)
            return false;
        result = attempt(tracee, &call);
        tracee->cut_bytes = tracee->registers.rax;
    }
    return result != RESTART;
}

void tracee_release(struct tracee *tracee, bool at_any_price)
{
    struct user_regs_struct *registers = &tracee->registers;
    int64_t result = (int64_t)registers->orig_rax >= 0 ? (int64_t)registers->rax : 0;
    uint64_t repeated = result > 0 ? repeatable_bytes(tracee) : 0;
    if ((result == -EINTR && registers->orig_rax != SYS_close) || (repeated && !tracee->signal)) {
        registers->rax = RESTART_UNLESS_HANDLED;
        trace(PTRACE_SETREGS, tracee->tid, 0, registers);
        tracee->cut_bytes = repeated;
    } else if (result > 0 && !finish_transfer(tracee) && !at_any_price) {
        tracee->state = TRACEE_HELD;
        return;
    }
    /* It fails if the thread has been killed, which is then ours to reap. */
    tracee->state = trace(PTRACE_DETACH, tracee->tid, 0, (void *)(uintptr_t)tracee->signal) == 0
                        ? TRACEE_FREE
                        : TRACEE_AWAITED;
}

#else

/* The result of a call that a stop has made fail takes the place of its first argument, so it cannot begin
 * again. */
const char *tracee_obstacle(pid_t pid)
{
    (void)pid;
    return "on AArch64 ptrace would make calls fail";
}

bool tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid)
{
    (void)tracee, (void)pid, (void)tid;
    return false;
}

void tracee_check(struct tracee *tracee, bool may_reap)
{
    (void)tracee, (void)may_reap;
}

bool tracee_registers(const struct tracee *tracee, ucontext_t *context)
{
    (void)tracee, (void)context;
    return false;
}

void tracee_release(struct tracee *tracee, bool at_any_price)
{
    (void)tracee, (void)at_any_price;
}

#endif
