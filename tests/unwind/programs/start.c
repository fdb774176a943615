/* start.c: calls outer(), which is linked in, or is in the plugin that it is given. */
#include "tests/subject.h"

#include <dlfcn.h>

void outer(void);

int main(int count, char **words)
{
#ifdef PLUGIN
    for (int i = 1; i < count; i++) {
        void *plugin = dlopen(words[i], RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)(void))dlsym(plugin, "outer"))();
        dlclose(plugin);
    }
#else
    (void)count, (void)words;
    outer();
#endif
    return 0;
}
