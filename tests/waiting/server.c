/* server.c: obeys lines such as "keep 1000", and answers each when it is done. */
#include "tests/waiting/timed.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

DISTINCT static void keep(long bytes)
{
    USE(malloc(bytes));
}

DISTINCT static void grow(long bytes)
{
    USE(malloc(bytes));
}

DISTINCT static void churn(long bytes)
{
    void *block = malloc(bytes);
    USE(block);
    free(block);
    USE(0);
}

DISTINCT static void spin(long ms)
{
    SPIN_MS(ms);
}

DISTINCT static void whirl(long ms)
{
    SPIN_MS(ms);
}

/* Through libc's own function, which no hook sees. */
static void deafen(long is_deaf)
{
    __typeof__(sigprocmask) *change = dlsym(dlopen("libc.so.6", RTLD_NOW), "sigprocmask");
    sigset_t all;
    sigfillset(&all);
    REQUIRE(change(is_deaf ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL) == 0);
}

DISTINCT static char *await_request(char *line, int size)
{
    line = fgets(line, size, stdin);
    USE(line);
    return line;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*serve)(long);
    } requests[] = { { "keep", keep }, { "grow", grow },   { "churn", churn },
                     { "spin", spin }, { "whirl", whirl }, { "deafen", deafen } };
    for (char line[64]; puts("ready") >= 0 && fflush(stdout) == 0 && await_request(line, sizeof line);)
        for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
            if (strncmp(line, requests[i].name, strlen(requests[i].name)) == 0)
                requests[i].serve(atol(line + strlen(requests[i].name)));
    return 0;
}
