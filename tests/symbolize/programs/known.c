/* Each allocation has a size of its own, and a comment that gives it, so tests know the line to expect. */
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

void *volatile kept;
void other(void);

INLINED void inner(void)
{
    kept = malloc(1001); /* 1001 */
}

INLINED void middle(void)
{
    inner();
}

CALLED void outer(void)
{
    middle();
}

CALLED static void helper(void)
{
    kept = malloc(1002); /* 1002 */
}

CALLED __attribute__((cold)) void complain(void)
{
    kept = NULL;
}

/* gcc makes "pieces.constprop.0" and "pieces.constprop.0.cold" of this. */
CALLED static void pieces(size_t size, int unusual)
{
    if (unusual) {
        complain();
        kept = malloc(size); /* 1004 */
    }
    kept = NULL;
}

/* The return address of this call is past the end of the function. */
CALLED __attribute__((noreturn)) void leave(void)
{
    kept = malloc(1005); /* 1005 */
    exit(0);
}

CALLED void last_call(void)
{
    leave();
}

int main(int argc, char **argv)
{
    (void)argv;
    outer();
    helper();
    other();
    pieces(1004, argc);
    last_call();
}
