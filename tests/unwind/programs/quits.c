/* quits.c: a library that ends the program at a SIGQUIT. */
#include <signal.h>
#include <unistd.h>

__attribute__((constructor)) static void start(void)
{
    signal(SIGQUIT, _exit);
}
