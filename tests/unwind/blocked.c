/* blocked.c: sleeps under frames that no offset rule describes. With a command, it runs that instead, under a
 * filter that kills for mincore(), as those of system services do. */
#include "tests/subject.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

DISTINCT static void in_huge_frame(void)
{
    char room[3 << 20];
    USE(room);
    USE(usleep(300 * 1000));
}

DISTINCT static void in_realigned_frame(int size)
{
    _Alignas(64) char aligned[64];
    char varying[size];
    USE(aligned);
    USE(varying);
    USE(usleep(300 * 1000));
}

static int run_filtered(char **command)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof steps / sizeof *steps, steps };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0);
    return execvp(command[0], command);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return run_filtered(argv + 1);
    in_huge_frame();
    in_realigned_frame(100 * argc);
    return 0;
}
