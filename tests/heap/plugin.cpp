/* A plugin that reaches libc in every way. */
#include "tests/subject.h"

#include <csignal>
#include <sys/mman.h>

extern "C" {
void helper_keeps();

static void *volatile kept;
static void *(*volatile in_data)(size_t) = malloc;
static void *(*const in_constant[])(size_t) = { malloc, valloc };

__attribute__((constructor)) DISTINCT static void constructor_keeps()
{
    kept = malloc(1000);
}

DISTINCT static void pointers_keep(int which)
{
    USE(in_data(2000));
    USE(in_constant[which](1000));
}

DISTINCT static void new_keeps()
{
    char *dropped = new char[50000];
    USE(dropped);
    kept = new char[4000];
    delete[] dropped;
}

DISTINCT static void *thread_spins(void *)
{
    SPIN_MS(100);
    return nullptr;
}

DISTINCT static void plugin_maps()
{
    USE(mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void play()
{
    pointers_keep(0);
    new_keeps();
    helper_keeps();
    plugin_maps();
    /* Behind the hooks' back, this would let the next tick end the program. */
    REQUIRE(signal(SIGPROF, SIG_DFL) == SIG_DFL);
    pthread_join(thread_start(thread_spins, nullptr), nullptr);
}
}
