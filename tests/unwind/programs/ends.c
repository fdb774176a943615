/* ends.c: a JVM's library, which does END as soon as the JVM listens for requests. */
#include "tests/subject.h"

#include <signal.h>

#ifndef END
#define END abort()
#endif

static void *await_listener(void *unused)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/.java_pid%d", getpid());
    while (access(path, F_OK) != 0)
        usleep(500);
    END;
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    REQUIRE(pthread_create(&(pthread_t){ 0 }, NULL, await_listener, NULL) == 0);
}
