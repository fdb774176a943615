/* direct.c: the linker sends the library's own calls here, past their hooks. One that a seccomp filter would
 * kill for fails instead. */
#include "common/base/system.h"
#include "common/protocol/filter.h"
#include "preload/next.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

/* Not through libc, where a sample would look like a call of the program's. */
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (unlikely(filter_lost_uses) && filter_skips(number, a, c)) {
        errno = EPERM;
        return -1;
    }
#ifdef __aarch64__
    register long x8 __asm__("x8") = number, result __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
#else
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    long result = number;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#endif
    long answer = result;
    if (answer >= 0 || answer < -4095)
        return answer;
    errno = (int)-answer;
    return -1;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    return next.clock_gettime(clock, time);
}

int __wrap_prctl(int option, long value)
{
    return (int)__wrap_syscall(SYS_prctl, option, value, 0, 0, 0, 0);
}

/* Before 2.25, glibc answers from memory, which is wrong in the child of a fork that went around it. */
pid_t __wrap_getpid(void)
{
    return (pid_t)__wrap_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

pid_t __wrap_getppid(void)
{
    char text[256];
    long parent = __wrap_syscall(SYS_getppid, 0, 0, 0, 0, 0, 0);
    const char *line =
        parent < 0 && text_read("/proc/self/status", text, sizeof text) ? strstr(text, "\nPPid:") : NULL;
    return line ? atoi(line + strlen("\nPPid:")) : (pid_t)parent;
}

int __wrap_getrusage(int who, struct rusage *usage)
{
    return (int)__wrap_syscall(SYS_getrusage, who, (long)usage, 0, 0, 0, 0);
}

#ifdef __aarch64__
/* A constructor of libgcc's calls it, by a name that musl lacks. */
unsigned long __wrap___getauxval(unsigned long type)
{
    return getauxval(type);
}
#endif
