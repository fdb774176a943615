// Allocates 1,000 times 100 bytes through each entry point, in a function of its own, on each of four
// threads.
#include "tests/subject.h"

#include <cstdint>
#include <malloc.h>
#include <new>

static const size_t size = 100, alignment = 256;
static const auto aligned = std::align_val_t(alignment);

// clang-format off
#define ENTRY_POINTS(X) \
    X(by_malloc, 1, malloc(size), free(block)) \
    X(by_calloc, 1, calloc(size / 4, 4), free(block)) \
    X(by_realloc, 1, realloc(nullptr, size), free(block)) \
    X(by_reallocarray, 1, reallocarray(nullptr, size / 4, 4), free(block)) \
    X(by_posix_memalign, alignment, posix_memalign(&block, alignment, size) ? nullptr : block, free(block)) \
    X(by_aligned_alloc, 4, aligned_alloc(4, size), free(block)) \
    X(by_memalign, alignment, memalign(alignment, size), free(block)) \
    X(by_valloc, 4096, valloc(size), free(block)) \
    X(by_new, 1, operator new(size), operator delete(block)) \
    X(by_new_sized, 1, operator new(size), operator delete(block, size)) \
    X(by_new_array, 1, operator new[](size), operator delete[](block)) \
    X(by_new_array_sized, 1, operator new[](size), operator delete[](block, size)) \
    X(by_new_nothrow, 1, operator new(size, std::nothrow), operator delete(block, std::nothrow)) \
    X(by_new_array_nothrow, 1, operator new[](size, std::nothrow), operator delete[](block, std::nothrow)) \
    X(by_new_aligned, alignment, operator new(size, aligned), operator delete(block, aligned)) \
    X(by_new_aligned_sized, alignment, operator new(size, aligned), operator delete(block, size, aligned)) \
    X(by_new_array_aligned, alignment, operator new[](size, aligned), operator delete[](block, aligned)) \
    X(by_new_array_aligned_sized, alignment, operator new[](size, aligned), operator delete[](block, size, aligned)) \
    X(by_new_aligned_nothrow, alignment, operator new(size, aligned, std::nothrow), \
      operator delete(block, aligned, std::nothrow)) \
    X(by_new_array_aligned_nothrow, alignment, operator new[](size, aligned, std::nothrow), \
      operator delete[](block, aligned, std::nothrow))
// clang-format on

#define DEFINE(name, multiple, allocate, release)                                  \
    extern "C" DISTINCT void name()                                                \
    {                                                                              \
        for (int i = 0; i < 1000; i++) {                                           \
            void *block = nullptr;                                                 \
            block = (allocate);                                                    \
            REQUIRE(block &&reinterpret_cast<uintptr_t>(block) % (multiple) == 0); \
            USE(block);                                                            \
            errno = EDOM;                                                          \
            release;                                                               \
            REQUIRE(errno == EDOM);                                                \
        }                                                                          \
    }
ENTRY_POINTS(DEFINE)

extern "C" DISTINCT void by_empty_new()
{
    void *block = operator new(0);
    USE(block);
    operator delete(block);
}

static int handler_calls;

extern "C" DISTINCT void fail_to_allocate()
{
    volatile size_t huge = SIZE_MAX / 4;
    std::set_new_handler([] {
        if (++handler_calls == 2)
            std::set_new_handler(nullptr);
    });
    bool thrown = false;
    try {
        void *block = operator new(huge);
        USE(block);
        operator delete(block);
    } catch (const std::bad_alloc &) {
        thrown = true;
    }
    REQUIRE(thrown && handler_calls == 2);
    void *block = operator new(huge, std::nothrow);
    REQUIRE(!block);
    errno = 0;
    block = malloc(huge);
    REQUIRE(!block && errno == ENOMEM);
}

static void *work(void *)
{
#define CALL(name, multiple, allocate, release) name();
    ENTRY_POINTS(CALL)
    by_empty_new();
    return nullptr;
}

int main(int argc, char **)
{
    if (argc > 1)
        fail_to_allocate();
    pthread_t threads[3];
    for (auto &thread : threads)
        thread = thread_start(work, nullptr);
    work(nullptr);
    for (auto thread : threads)
        pthread_join(thread, nullptr);
}
