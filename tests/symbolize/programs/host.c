/* host STEP...: loads plugins and gets rid of their files. Each step is a word and its argument. */
#include "tests/subject.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

static void *library;
static int memfd;

static void copy(const char *path, int to)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(sendfile(to, from, NULL, 1 << 30) > 0 && close(from) == 0);
}

static void load(const char *path)
{
    library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
}

static void step(const char *verb, const char *word)
{
    char text[256];
    if (strcmp(verb, "write") == 0) {
        int fd = open("hot.so", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
        copy(word, fd);
        close(fd);
    } else if (strcmp(verb, "memfd") == 0) {
        memfd = (int)syscall(SYS_memfd_create, "plugin", 0);
        copy(word, memfd);
    } else if (strcmp(verb, "load") == 0) {
        load(word);
    } else if (strcmp(verb, "load_memfd") == 0) {
        snprintf(text, sizeof text, "%s/%d", word, memfd);
        load(text);
        close(memfd);
    } else if (strcmp(verb, "unlink") == 0) {
        REQUIRE(unlink(word) == 0);
    } else if (strcmp(verb, "call") == 0) {
        snprintf(text, sizeof text, "enter_%s", word);
        ((void (*)(void))dlsym(library, text))();
    } else if (strcmp(verb, "unload") == 0) {
        REQUIRE(dlclose(library) == 0);
    } else {
        REQUIRE(strcmp(verb, "shell") == 0 && system(word) == 0);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2)
        step(argv[i], argv[i + 1]);
    return 0;
}
