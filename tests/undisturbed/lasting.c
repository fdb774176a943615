/* Programs that last while a test disturbs their recording. */
#include "tests/undisturbed/scenario.h"

/* Works in steps of 10 ms, and writes a byte after each. */
HELPER(steps)
{
    for (int left = atoi(own_arguments[2]); left; left--) {
        SPIN_MS(10);
        for (int i = 0; i < 20000; i++)
            allocate_and_free(16);
        REQUIRE(write(STDOUT_FILENO, ".", 1) == 1);
    }
}

/* Works, reports its process id, waits for a line, and then fills its rings in several processes. */
static void fill_rings(void)
{
    for (int i = 0; i < 100000; i++)
        allocate_and_free(16);
}

HELPER(two_halves)
{
    marker();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    getchar();
    fill_rings();
    for (int i = 0; i < 20; i++)
        in_child(fill_rings);
    REQUIRE(reap(spawn_marker()) == 0);
    puts("done");
}

static volatile sig_atomic_t interrupts;

static void on_interrupt(int number)
{
    (void)number;
    interrupts++;
}
static void on_terminate(int number)
{
    (void)number;
    _exit(interrupts);
}

HELPER(count_interrupts)
{
    struct sigaction action = { .sa_handler = on_interrupt };
    sigfillset(&action.sa_mask);
    sigaction(SIGRTMIN, &action, NULL); /* These queue, so a second one cannot hide in the first. */
    handle(SIGRTMIN + 1, on_terminate, 0);
    close(STDOUT_FILENO);
    for (;;)
        pause();
}
