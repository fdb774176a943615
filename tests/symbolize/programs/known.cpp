#include <cstring>
#include <memory>
#include <string>
#include <vector>

#define CALLED __attribute__((noinline))

void *volatile kept;

extern "C" CALLED void *xmalloc(size_t size)
{
    return kept = malloc(size);
}

// Rust's standard library has this name too.
namespace core
{
struct Shape {
    CALLED void grow(int size) const
    {
        kept = new char[size]; // 2001
    }
    CALLED void grow(double size) const
    {
        kept = new char[static_cast<int>(size)]; // 2002
    }
};

template <typename T> CALLED std::vector<T> fill(size_t size)
{
    std::vector<T> items(size); // 2003
    kept = items.data();
    return items;
}
} // namespace core

namespace
{
inline __attribute__((always_inline)) void hidden()
{
    std::string text(2003, 'x'); // 2004
    kept = &text[0];
}
} // namespace

struct Large {
    char bytes[4080];
};

CALLED void share()
{
    auto shared = std::make_shared<Large>(); // 4096
    kept = shared.get();
}

CALLED static void copy()
{
    static char text[2005];
    memset(text, 'x', sizeof text - 1);
    kept = strdup(text); // 2005
}

CALLED void wrapped()
{
    kept = xmalloc(2006); // 2006
}

int main(int argc, char **)
{
    core::Shape shape;
    shape.grow(2000 + argc);
    shape.grow(2001.0 + argc);
    core::fill<char>(2002 + argc);
    hidden();
    share();
    copy();
    wrapped();
    auto lambda = [](size_t size) {
        kept = malloc(size); // 2007
    };
    lambda(2006 + argc);
}
