/* early.c: a library without start files, whose constructor registers an exit handler. */
#include <stdio.h>
#include <stdlib.h>

static void save(int status, void *unused)
{
    (void)unused;
    printf(" saved %d", status);
}

static __attribute__((constructor)) void begin(void)
{
    on_exit(save, NULL);
}
