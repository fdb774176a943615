#include <cstddef>

#define APART __attribute__((noinline))

char *volatile kept;

namespace shop
{
struct Shelf {
    std::size_t size;
    APART void stock(int extra);
    APART void stock(double extra);
    APART static char *crate();
};

void Shelf::stock(int extra)
{
    kept = new char[size + extra];
}

void Shelf::stock(double extra)
{
    stock(static_cast<int>(extra));
}

char *Shelf::crate()
{
    return new char[7102];
}
} // namespace shop

int main(int argc, char **)
{
    shop::Shelf shelf{ 7100 };
    shelf.stock(argc * 1.0);
    kept = shop::Shelf::crate();
}
