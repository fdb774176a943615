/* leaks.c SCENE: each lose_*() loses blocks whose sizes say which they are, and each keep_*() keeps its own.
 */
#include "tests/stalls/span.h"

#include <error.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to leak is the point. */

struct link {
    struct link *volatile next;
};

static void *volatile kept[8];
static _Thread_local void *volatile own;
static atomic_int ready;

#define NEW(size)                           \
    ({                                      \
        void *volatile new_ = malloc(size); \
        struct link *result_ = new_;        \
        new_ = NULL;                        \
        result_;                            \
    })

#define LIST(count, size)                       \
    ({                                          \
        struct link *head_ = NULL;              \
        for (long i_ = 0; i_ < (count); i_++) { \
            struct link *link_ = NEW(size);     \
            link_->next = head_;                \
            head_ = link_;                      \
        }                                       \
        head_;                                  \
    })

DISTINCT static void lose_list(void)
{
    USE(LIST(100, 40));
}

DISTINCT static void lose_cycle(void)
{
    struct link *first = NEW(48);
    first->next = NEW(48);
    first->next->next = first;
}

DISTINCT static struct link *lose_leaves(void)
{
    return LIST(3, 100);
}

DISTINCT static void lose_trunk(void)
{
    struct link *leaves = lose_leaves();
    NEW(1000)->next = leaves;
}

/* glibc points to the free block after it, at an address that is inside this one. */
DISTINCT static void lose_before_free_one(void)
{
    USE(NEW(5000));
    void *freed = NEW(6000);
    kept[0] = NEW(7000);
    free(freed);
}

DISTINCT static void lose_from_freed(void)
{
    void *volatile *holder = (void *)NEW(200);
    holder[10] = NEW(72);
    free((void *)holder);
}

/* The new block is likely to be the old one, with its contents. */
DISTINCT static void keep_reused(void)
{
    kept[1] = NEW(200);
}

DISTINCT static void lose_past_end(void)
{
    kept[2] = (char *)NEW(136) + 136;
}

DISTINCT static void lose_large(void)
{
    USE(NEW(3 << 20));
}

DISTINCT static void keep_all_sorts(void)
{
    kept[3] = LIST(1000, 24);
    kept[4] = (char *)NEW(300) + 299;
    kept[5] = NEW(0); /* NOLINT: a block of no bytes can be kept too. */
    void *volatile *large = (void *)NEW(64 << 20);
    large[4 << 20] = NEW(11);
    kept[6] = (void *)(large + (2 << 20));
    own = NEW(12);
    pthread_key_t key;
    REQUIRE(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, NEW(13)) == 0);
    for (int flags = MAP_SHARED; flags <= MAP_PRIVATE; flags++) {
        void *volatile *map =
            mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        REQUIRE(map != MAP_FAILED);
        map[1 << 26] = NEW(14);
    }
    REQUIRE(putenv(strcpy((char *)NEW(15), "PATH=/bin")) == 0); /* NOLINT: it fits. */
}

DISTINCT static void lose_unmapped(void)
{
    void *volatile *map = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    map[0] = NEW(88);
    munmap((void *)map, 4096);
}

DISTINCT static void lose_in_thread(void)
{
    USE(NEW(104));
}

DISTINCT static void *keep_while_blocked(void *argument)
{
    void *volatile on_stack = NEW(16);
    own = NEW(17);
    lose_in_thread();
    for (ready++; on_stack;)
        pause();
    return argument;
}

DISTINCT static void *keep_while_running(void *unused)
{
    void *in_register = NEW(18);
    for (ready++; ready;)
        USE(in_register);
    return unused;
}

DISTINCT static void *lose_at_thread_end(void *unused)
{
    own = NEW(120);
    return unused;
}

static void shapes(void)
{
    thread_start(keep_while_blocked, NEW(19));
    thread_start(keep_while_running, NULL);
    pthread_join(thread_start(lose_at_thread_end, NULL), NULL);
    while (ready < 2)
        sleep_ms(1);
    keep_all_sorts();
    lose_before_free_one();
    lose_list();
    lose_cycle();
    lose_from_freed();
    keep_reused();
    lose_past_end();
    lose_large();
    lose_unmapped();
    lose_trunk();
}

/* ---- Ways to end while a frame still has a block. */

#define ENDING(name, statement)            \
    DISTINCT static void name(void)        \
    {                                      \
        void *volatile on_stack = NEW(20); \
        lose_cycle();                      \
        statement;                         \
        USE(on_stack);                     \
    }

ENDING(by_exit, exit(0))
ENDING(by_immediate_exit, _exit(0))
ENDING(by_libc, error(1, 0, "it ends"))
ENDING(by_signal, raise(SIGKILL))
ENDING(unreadable, prctl(PR_SET_DUMPABLE, 0L); exit(0))

static void *end_later(void *unused)
{
    sleep_ms(20);
    by_exit();
    return unused;
}

static void after_first_thread(void)
{
    own = NEW(26);
    thread_start(end_later, NULL);
    pthread_exit(NULL);
}

/* The child's block is known only to a block that it has inherited. */
static void in_fork(void)
{
    struct link *inherited = kept[0] = NEW(32);
    if (fork() == 0) {
        inherited->next = NEW(21);
        void *volatile *holder = (void *)NEW(200);
        holder[10] = lose_leaves();
        free((void *)holder);
        by_exit();
    }
    wait(NULL);
}

DISTINCT static void regrown(void)
{
    kept[0] = NEW(8);
    lose_from_freed();
    kept[0] = realloc(kept[0], 200);
    lose_from_freed();
    kept[1] = realloc(kept[7], 200);
}

DISTINCT static void in_slack(void)
{
    void *volatile *holder = kept[0] = NEW(25);
    holder[malloc_usable_size(kept[0]) / sizeof *holder - 1] = NEW(22);
    lose_cycle();
}

static void exit_now(int unused)
{
    exit(unused - SIGUSR1);
}

DISTINCT static void hold_and_raise(void)
{
    void *volatile on_stack = NEW(23);
    raise(SIGUSR1);
    USE(on_stack);
}

static void on_local_stack(void)
{
    char stack[1 << 16];
    REQUIRE(sigaltstack(&(stack_t){ stack, 0, sizeof stack }, NULL) == 0);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = exit_now, .sa_flags = SA_ONSTACK }, NULL) ==
            0);
    hold_and_raise();
    USE(stack);
}

/* ---- Forks that are under way as their parent exits. They keep its output open. */

static void *do_nothing(void *unused)
{
    return unused;
}

static void *fork_often(void *unused)
{
    for (int i = 0; i < 200; i++, ready++)
        if (fork() == 0) {
            alarm(200);
            pthread_join(thread_start(do_nothing, NULL), NULL);
            _exit(0);
        }
    return unused;
}

static void forking(void)
{
    thread_start(fork_often, NULL);
    thread_start(fork_often, NULL);
    while (ready < 4)
        sleep_ms(1);
}

/* ---- Threads that move their blocks while the process exits. */

static void *keep_moving(void *unused)
{
    struct link *holder = NEW(8);
    holder->next = LIST(10, 24);
    ready++;
    for (size_t i = 0; holder; i++)
        holder = realloc(holder, 8 + i % 7 * 3000);
    return unused;
}

static void busy(void)
{
    enum { THREADS = 4 };
    for (int i = 0; i < THREADS; i++)
        thread_start(keep_moving, NULL);
    while (ready < THREADS)
        sleep_ms(1);
    lose_cycle();
}

static long count;

static void long_lists(void)
{
    kept[0] = LIST(count / 2, 16);
    USE(LIST(count / 2, 16));
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    count = argc > 2 ? atol(argv[2]) : 0;
    return play_scene((const struct scene[]){ { "shapes", shapes },
                                              { "by_exit", by_exit },
                                              { "by_immediate_exit", by_immediate_exit },
                                              { "by_libc", by_libc },
                                              { "by_signal", by_signal },
                                              { "unreadable", unreadable },
                                              { "after_first_thread", after_first_thread },
                                              { "in_fork", in_fork },
                                              { "regrown", regrown },
                                              { "in_slack", in_slack },
                                              { "on_local_stack", on_local_stack },
                                              { "forking", forking },
                                              { "busy", busy },
                                              { "long_lists", long_lists },
                                              { 0 } },
                      argv[1]);
}
