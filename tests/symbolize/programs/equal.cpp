#include <cstdlib>

#define APART __attribute__((noinline))

void *volatile kept;

struct Cat {
    APART explicit Cat(std::size_t size);
    APART static void feed(std::size_t size);
};

struct Dog {
    APART static void feed(std::size_t size);
};

Cat::Cat(std::size_t size)
{
    *static_cast<char *>(kept = std::malloc(size)) = 1;
}

void Cat::feed(std::size_t size)
{
    *static_cast<char *>(kept = std::malloc(size)) = 2;
}

void Dog::feed(std::size_t size)
{
    *static_cast<char *>(kept = std::malloc(size)) = 2;
}

void (*volatile pointer)(std::size_t) = Dog::feed;

int main(int argc, char **)
{
    Cat cat(argc + 8100);
    Cat::feed(argc + 8101);
    Dog::feed(argc + 8102);
    pointer(argc + 8103);
}
