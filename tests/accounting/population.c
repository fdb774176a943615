/* population.c: many threads, and processes that change their names. */
#include "tests/undisturbed/scenario.h"

#include <sys/prctl.h>

static void *do_nothing(void *unused)
{
    return unused;
}

static void *start_threads(void *count)
{
    for (long i = 0; i < (long)count; i++)
        thread_join(thread_start(do_nothing, NULL));
    return NULL;
}

static void run_threads(long count, void *(*function)(void *), void *argument)
{
    static pthread_t threads[2000];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], &attributes, function, argument) == 0);
    for (long i = 0; i < count; i++)
        thread_join(threads[i]);
}

/* Prints how many mappings it has at the end. It starts 12,008 threads, at most 16 at a time. */
HELPER(churn)
{
    run_threads(8, start_threads, (void *)1500);
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        lines += letter == '\n';
    printf("%d\n", lines);
}

static pthread_barrier_t barrier;

DISTINCT static void *allocate_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 10000; i++)
        allocate_and_free(32);
    pthread_barrier_wait(&barrier);
    return unused;
}

HELPER(crowd)
{
    pthread_barrier_init(&barrier, NULL, 1000);
    run_threads(1000, allocate_together, NULL);
}

static void set_title(const char *title)
{
    char *end = own_arguments[2] + strlen(own_arguments[2]);
    REQUIRE(strlen(title) < (size_t)(end - own_arguments[0]));
    strncpy(own_arguments[0], title, end - own_arguments[0]);
}

static void rename_thread(void)
{
    prctl(PR_SET_NAME, "worker");
    SPIN_MS(100);
}

static void rewrite_title(void)
{
    set_title("db: cleaner --key=swordfish");
    SPIN_MS(100);
}

static void rewrite_title_and_die(void)
{
    set_title("lone swordfish");
    SPIN_MS(100);
    usleep(600000);
    raise(SIGKILL);
}

static void rename_and_leave(void)
{
    prctl(PR_SET_NAME, "brief");
}

/* Takes an argument, as room for a title. */
HELPER(renames)
{
    in_child(rename_thread);
    in_child(rewrite_title);
    in_child(rename_and_leave);
    pid_t child = fork();
    if (child == 0)
        rewrite_title_and_die();
    REQUIRE(reap(child) == 128 + SIGKILL);
    *strrchr(own_arguments[0], '/') = '\0'; /* As dirname() does. */
    in_child(marker);
    prctl(PR_SET_NAME, "master");
}
