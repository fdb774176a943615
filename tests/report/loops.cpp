// Code of the shapes that a disassembly must cope with. The argument is the number of rounds.
#include <cstdio>
#include <cstdlib>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum { COUNT = 4096 };
float xs[COUNT], ys[COUNT];
volatile unsigned sink;

extern "C" APART __attribute__((cold)) void complain(int value)
{
    printf("%d\n", value);
}

extern "C" APART void scale(float *__restrict to, const float *__restrict from, int count)
{
    if (count < 0) {
        complain(count);
        abort();
    }
    for (int i = 0; i < count; i++)
        to[i] = to[i] * 0.5f + from[i]; // vectorised
}

static inline __attribute__((always_inline)) unsigned stir(unsigned state)
{
    for (int i = 0; i < COUNT / 4; i++)
        state = state * 33 + sink; // inlined
    return state;
}

extern "C" APART void host(void)
{
    sink = stir(sink);
}

template <typename Number> APART Number add_up(const float *from)
{
    Number sum = 0;
    for (int i = 0; i < COUNT / 4; i++)
        sum += from[i]; // instance
    return sum;
}

extern "C" APART void *take(size_t size)
{
    char *block = (char *)malloc(size);
    block[0] = 1;
    return block;
}

int main(int, char **argv)
{
    for (int round = atoi(argv[1]); round--;) {
        for (int i = 0; i < 4; i++)
            scale(xs, ys, COUNT);
        host();
        sink = add_up<float>(xs) + add_up<double>(xs);
    }
    free(take(500));
    free(take(234));
}
