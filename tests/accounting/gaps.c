/* gaps.c: heap events that never come, or come late. Each scenario waits for a line before each step. */
#include "tests/undisturbed/scenario.h"

#include <link.h>
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>

enum { BLOCKS = 100000, ESCAPES = 200 };

static void *blocks[BLOCKS];

static void next_step(void)
{
    char letter;
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
        continue;
}

DISTINCT static void fill(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(100);
}

DISTINCT static void keep(size_t size)
{
    USE(malloc(size));
}

HELPER(frees_in_the_middle)
{
    fill();
    keep(7);
    next_step();
    for (int i = 0; i < BLOCKS; i++)
        free(i % 2 ? blocks[i] : realloc(blocks[i], 200));
    next_step();
    allocate_and_free(10);
    next_step();
    allocate_and_free(10);
    next_step();
}

static struct {
    uintptr_t start, end;
} library; /* Its code. */

static int find_library(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++)
        if (header->p_type == PT_LOAD && header->p_flags & PF_X &&
            strstr(info->dlpi_name, "/libringprof.so")) {
            library.start = info->dlpi_addr + header->p_vaddr;
            library.end = library.start + header->p_memsz;
            return 1;
        }
    return 0;
}
static _Thread_local sigjmp_buf start;
static _Thread_local ucontext_t start_context;
static volatile int escapes;
static char way;

static bool interrupted_us(const ucontext_t *context)
{
#ifdef __aarch64__
    void *pc = (void *)context->uc_mcontext.pc;
#else
    void *pc = (void *)context->uc_mcontext.gregs[REG_RIP];
#endif
    return (uintptr_t)pc >= library.start && (uintptr_t)pc < library.end;
}

/* Only from the library's own code, so that the allocator stays sound. */
static void escape(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (escapes >= ESCAPES || !interrupted_us(context))
        return;
    escapes++;
    if (way == 'j')
        siglongjmp(start, 1);
    if (way == 'c')
        setcontext(&start_context);
    usleep(500); /* Held, as by a garbage collector, while the other thread goes on. */
}

static void *churn(void *unused)
{
    static void *passed;
    while (escapes < ESCAPES)
        free(__atomic_exchange_n(&passed, malloc(24), __ATOMIC_ACQ_REL));
    free(__atomic_exchange_n(&passed, NULL, __ATOMIC_ACQ_REL));
    return unused;
}

DISTINCT static void afterwards(void)
{
    for (int i = 0; i < 1000; i++)
        keep(40);
}

/* Takes the way in which the handler leaves: jump, context or hold. */
HELPER(escapes_from_hooks)
{
    way = *own_arguments[2];
    REQUIRE(dl_iterate_phdr(find_library, NULL));
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    static pthread_t other;
    other = thread_start(churn, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = escape, .sa_flags = SA_SIGINFO }, NULL);
    getcontext(&start_context);
    if (!sigsetjmp(start, true) && !escapes)
        setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 700 }, { 0, 700 } }, NULL);
    churn(NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    thread_join(other);
    afterwards();
    next_step();
}
