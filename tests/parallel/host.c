/* Usage: host LIBRARY... Has no OpenMP of its own. Loads each library privately, says which runtime that has,
 * and runs it. */
#include "tests/subject.h"

#include <dlfcn.h>

static void probe(void *handle, const char *name)
{
    void *found = dlsym(handle, name);
    Dl_info info = { .dli_fname = "nowhere", .dli_sname = "" };
    REQUIRE(!found || (dladdr(found, &info) && info.dli_saddr == found));
    printf("%s: %s in %s\n", name, info.dli_sname, info.dli_fname);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_LOCAL | (i % 2 ? RTLD_LAZY : RTLD_NOW));
        REQUIRE(library);
        probe(RTLD_DEFAULT, "GOMP_parallel");
        probe(RTLD_DEFAULT, "__kmpc_fork_call");
        probe(library, "GOMP_parallel");
        ((void (*)(void))dlsym(library, "constructs"))();
    }
    return 0;
}
