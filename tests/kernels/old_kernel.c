/* old_kernel.c: `old_kernel VERSION COMMAND...` runs a command, and all that it starts, as under an older
 * Linux. What came later fails as it would there, and uname() says 2.6. /proc stays as it is. */
#include "tests/subject.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#define VERSION(major, minor) ((major)*100 + (minor))

enum { ANY = -1, LAST_CALL = 1023, SAYS_2_6 = 0x20000 };

/* The calls from `first` to `last` fail, if that argument has that value. */
static const struct feature {
    int since, first, last, argument;
    unsigned value;
    int failure;
} features[] = {
#define CALLS(first, last) first, last, ANY, 0, ENOSYS
#define FLAG(call, argument, value) call, call, argument, value, EINVAL
    { VERSION(3, 14), CALLS(BY_PROCESSOR(314, 274), BY_PROCESSOR(315, 275)) }, /* sched_setattr */
    { VERSION(3, 15), CALLS(BY_PROCESSOR(316, 276), BY_PROCESSOR(316, 276)) }, /* renameat2 */
    { VERSION(3, 17), CALLS(SYS_seccomp, SYS_memfd_create) },                  /* With getrandom. */
    { VERSION(3, 17), FLAG(SYS_fcntl, 1, F_ADD_SEALS) },
    { VERSION(3, 19), CALLS(SYS_memfd_create + 1, SYS_execveat) },
    { VERSION(4, 5), CALLS(SYS_execveat + 1, SYS_execveat + 4) }, /* membarrier, copy_file_range */
    { VERSION(4, 5), FLAG(SYS_madvise, 2, MADV_FREE) },
    { VERSION(4, 11), CALLS(SYS_execveat + 5, SYS_execveat + 10) }, /* Up to statx. */
    { VERSION(4, 14), FLAG(SYS_madvise, 2, MADV_WIPEONFORK) },
    { VERSION(4, 18), CALLS(SYS_execveat + 11, SYS_execveat + 12) }, /* Up to rseq. */
    { VERSION(5, 3), CALLS(424, SYS_clone3) },                       /* With pidfd_open. */
    { VERSION(5, 9), CALLS(SYS_close_range, 439) },
    /* A filter cannot see the attributes, and ours always have remove_on_exec. */
    { VERSION(5, 13), SYS_perf_event_open, SYS_perf_event_open, ANY, 0, EINVAL },
    { VERSION(5, 13), CALLS(440, LAST_CALL) },
    { VERSION(6, 13), SYS_ioctl, SYS_ioctl, 1, 0xc040ff0b, ENOTTY }, /* PIDFD_GET_INFO */
};

static struct sock_filter steps[256];
static unsigned short count;

static void add(unsigned short code, unsigned value, unsigned char if_so, unsigned char if_not)
{
    steps[count++] = (struct sock_filter){ code, if_so, if_not, value };
}

static void take_away(const struct feature *feature)
{
    int more = feature->argument == ANY ? 0 : 2;
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    add(BPF_JMP | BPF_JGE | BPF_K, feature->first, 0, 2 + more);
    add(BPF_JMP | BPF_JGT | BPF_K, feature->last, 1 + more, 0);
    if (more) {
        add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * feature->argument, 0, 0);
        add(BPF_JMP | BPF_JEQ | BPF_K, feature->value, 0, 1);
    }
    add(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | feature->failure, 0, 0);
}

int main(int argc, char **argv)
{
    char *rest = "";
    long major = argc > 2 ? strtol(argv[1], &rest, 10) : 0;
    if (*rest != '.') {
        fputs("Usage: old_kernel MAJOR.MINOR COMMAND...\n", stderr);
        return 2;
    }
    long version = VERSION(major, strtol(rest + 1, NULL, 10));
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
    add(BPF_JMP | BPF_JEQ | BPF_K, BY_PROCESSOR(EM_X86_64, EM_AARCH64) | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
        1, 0);
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (version < features[i].since)
            take_away(&features[i]);
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);

    if (version < VERSION(5, BY_PROCESSOR(10, 16))) /* Only for how CPU timers fire is the version asked. */
        REQUIRE(personality(personality(0xffffffff) | SAYS_2_6) >= 0);
    /* Root needs no promise, and keeps its setuid programs. */
    struct sock_fprog program = { count, steps };
    REQUIRE(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0 ||
            (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
             prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0));
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
