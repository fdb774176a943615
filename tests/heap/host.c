/* host HOW PLUGIN [TIMES]: loads a plugin and calls it. HOW has the words deep and now, or neither.
 * With no arguments, it says which allocators' names it can find. */
#include "tests/subject.h"

#include <dlfcn.h>
#include <string.h>

void sdallocx(void *, size_t, int) __attribute__((weak));
void mi_free(void *) __attribute__((weak));
void tc_free(void *) __attribute__((weak));

DISTINCT static void *host_makes(void)
{
    void *block = malloc(5000000);
    USE(block);
    return block;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        printf("%d %d %d %d %d\n", !!sdallocx, !!mi_free, !!tc_free, !!dlsym(RTLD_DEFAULT, "mallocx"),
               !!dlsym(RTLD_DEFAULT, "free_sized"));
        return 0;
    }
    int flags =
        (strstr(argv[1], "deep") ? RTLD_DEEPBIND : 0) | (strstr(argv[1], "now") ? RTLD_NOW : RTLD_LAZY);
    for (int left = argc > 3 ? atoi(argv[3]) : 1; left--;) {
        void *plugin = dlopen(argv[2], flags);
        REQUIRE(plugin);
        void (*play)(void) = (void (*)(void))dlsym(plugin, "play");
        void (*release)(void *) = (void (*)(void *))dlsym(plugin, "release");
        if (play)
            play();
        /* With another allocator in the host, the plugin's free() is not the host's. */
        if (release && dlsym(plugin, "malloc") == dlsym(RTLD_DEFAULT, "malloc"))
            release(host_makes());
        if (left)
            REQUIRE(dlclose(plugin) == 0);
    }
    return 0;
}
