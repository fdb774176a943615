#include "collector/sources/attached/tracee.h"

#include "collector/system/kernel.h"
#include "collector/system/proc.h"
#include "common/protocol/filter.h"

#ifdef __x86_64__

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    EVENT_STOP = 128,
    SYSCALL_STOP = SIGTRAP | 0x80,
    SYSCALL_BYTES = 2,
    CALL_GETRANDOM = 318,
    /* The kernel's own results. The second has a call begin again unless a handler runs, and then fail with
       EINTR. */
    RESTART = -512,
    RESTART_UNLESS_HANDLED = -514,
};

static long trace(int request, pid_t tid, uintptr_t address, const void *data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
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

/* Makes the registers of a call that goes on with a transfer. Returns false if there is none, or it is
 * complete. */
static bool find_rest(const struct tracee *tracee, struct user_regs_struct *call)
{
    const struct user_regs_struct *cut = &tracee->registers;
    *call = *cut;
    call->rip -= SYSCALL_BYTES;
    call->orig_rax = -1;
    call->rax = cut->orig_rax;
    if (cut->orig_rax == SYS_writev) {
        call->rax = SYS_write;
        find_piece(tracee, cut->rsi, cut->rdx, call);
    } else if (cut->orig_rax == SYS_sendmsg && !(cut->rdx & MSG_DONTWAIT)) {
        call->rax = SYS_sendto;
        call->r10 = cut->rdx;
        call->r8 = call->r9 = 0;
        find_piece(tracee, peek(tracee, cut->rsi + offsetof(struct msghdr, msg_iov)),
                   peek(tracee, cut->rsi + offsetof(struct msghdr, msg_iovlen)), call);
    } else if (cut->orig_rax == SYS_write || (cut->orig_rax == SYS_sendto && !(cut->r10 & MSG_DONTWAIT)) ||
               (cut->orig_rax == SYS_recvfrom &&
                (cut->r10 & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL)) {
        call->rsi += cut->rax;
        call->rdx = cut->rax < cut->rdx ? cut->rdx - cut->rax : 0;
    } else {
        return false;
    }
    return call->rdx;
}

static bool names_file(const struct tracee *tracee, const char *const *starts)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", tracee->pid, tracee->tid,
             (int)tracee->registers.rdi);
    if (readlink(path, name, sizeof name - 1) < 0)
        return false;
    while (*starts && strncmp(name, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts;
}

/* The size of a call that was cut short and can as well begin again, or 0. */
static uint64_t repeatable_bytes(const struct tracee *tracee)
{
    static const char *const endless[] = { "/dev/zero", "/dev/urandom", "/dev/random", NULL };
    const struct user_regs_struct *cut = &tracee->registers;
    uint64_t size = cut->orig_rax == CALL_GETRANDOM ? cut->rsi : cut->orig_rax == SYS_read ? cut->rdx : 0;
    /* Some calls have a limit of their own, but none that ends at the end of a page. */
    bool is_cut = cut->rax < size && cut->rax % 4096 == 0 && cut->rax < INT_MAX - 4096;
    return is_cut && (cut->orig_rax != SYS_read || names_file(tracee, endless)) ? size : 0;
}

/* Lets it run to the next edge of a system call. Returns false if something else comes first. */
static bool reach_edge(struct tracee *tracee)
{
    int status = 0;
    if (trace(PTRACE_SYSCALL, tracee->tid, 0, NULL) != 0 || waitpid(tracee->tid, &status, __WALL) < 0 ||
        !WIFSTOPPED(status))
        return false;
    tracee->signal = WSTOPSIG(status) == SYSCALL_STOP || status >> 16 ? 0 : WSTOPSIG(status);
    return WSTOPSIG(status) == SYSCALL_STOP;
}

/* Has it make the call with an interruption pending, so that it does not wait. Before and after, its
 * registers are those of a short transfer. */
static int64_t attempt(struct tracee *tracee, struct user_regs_struct *call)
{
    bool is_made = trace(PTRACE_SETREGS, tracee->tid, 0, call) == 0 && reach_edge(tracee) &&
                   trace(PTRACE_INTERRUPT, tracee->tid, 0, NULL) == 0 && reach_edge(tracee) &&
                   trace(PTRACE_GETREGS, tracee->tid, 0, call) == 0;
    int64_t result = is_made ? (int64_t)call->rax : 0;
    tracee->registers.rax += result > 0 ? result : 0;
    trace(PTRACE_SETREGS, tracee->tid, 0, &tracee->registers);
    return result;
}

/* Returns false if it has to wait. */
static bool finish_transfer(struct tracee *tracee)
{
    static const char *const streams[] = { "pipe:", "socket:", "/", NULL };
    int64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + MILLISECOND, result = 1;
    for (struct user_regs_struct call; result > 0 && !tracee->signal && find_rest(tracee, &call);) {
        if (!tracee->cut_bytes && !names_file(tracee, streams))
            return true;
        tracee->cut_bytes = tracee->registers.rax + call.rdx;
        if (clock_ns(CLOCK_MONOTONIC) > limit_ns)
            return false;
        result = attempt(tracee, &call);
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
