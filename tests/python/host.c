/* host LIBRARY CODE...: loads CPython, and runs each piece of code in an interpreter that is started and
 * ended for it. Built with -DLINKED, it has CPython already. The code can call host_work(). */
#include "tests/subject.h"

#include <dlfcn.h>

static void *volatile kept;

DISTINCT void host_work(int (*callback)(void))
{
    kept = malloc(77001);
    USE(callback());
}

#ifdef LINKED
void Py_Initialize(void), Py_Finalize(void);
int PyRun_SimpleString(const char *code);
#define FUNCTION(type, name) name
#else
#define FUNCTION(type, name) ((type)dlsym(library, #name))
#endif

DISTINCT static void run_code(void *library, const char *code)
{
    USE(library);
    FUNCTION(void (*)(void), Py_Initialize)();
    REQUIRE(FUNCTION(int (*)(const char *), PyRun_SimpleString)(code) == 0);
    FUNCTION(void (*)(void), Py_Finalize)();
    USE(0);
}

int main(int argc, char **argv)
{
    void *library = dlopen(*argv[1] ? argv[1] : NULL, RTLD_NOW | RTLD_GLOBAL);
    REQUIRE(library);
    for (int i = 2; i < argc; i++)
        run_code(library, argv[i]);
    dlclose(library);
    kept = malloc(77002);
    return 0;
}
