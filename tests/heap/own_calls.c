/* Calls the functions that one allocator has beside the standard ones. Each by_ function asks for 100 bytes
 * ROUNDS times and frees them all; each keep_ function frees none. As a plugin, it may not share its
 * allocator with malloc(). */
#include "tests/subject.h"

#include <stdint.h>

enum { ROUNDS = 2000, SIZE = 100 };

static const size_t huge = SIZE_MAX / 4;

/* Blocks are freed together, or a missed free would be made up for when the address is used again. */
static void *blocks[ROUNDS];

#define CASE(name, make, release)          \
    DISTINCT static void name(void)        \
    {                                      \
        for (int i = 0; i < ROUNDS; i++)   \
            REQUIRE(blocks[i] = (make));   \
        for (int i = 0; i < ROUNDS; i++) { \
            void *block = blocks[i];       \
            release;                       \
        }                                  \
    }

/* The block that is resized is charged here. */
#define SEED(make)                   \
    DISTINCT static void *seed(void) \
    {                                \
        void *block = (make);        \
        USE(block);                  \
        return block;                \
    }

/* clang-format off */
#if defined WITH_jemalloc
void *mallocx(size_t, int), *rallocx(void *, size_t, int), dallocx(void *, int), sdallocx(void *, size_t, int);
size_t xallocx(void *, size_t, size_t, int);
SEED(mallocx(SIZE - 1, 0))

#define OWN(X) \
    X(by_mallocx, mallocx(SIZE, 0), dallocx(block, 0)) \
    X(by_rallocx, rallocx(seed(), SIZE, 0), sdallocx(block, SIZE, 0)) \
    X(by_xallocx, xallocx(blocks[i] = seed(), SIZE, 0, 0) >= SIZE ? blocks[i] : NULL, dallocx(block, 0)) \
    X(keep_mallocx, mallocx(SIZE, 6), REQUIRE(!rallocx(block, huge, 0) && xallocx(block, huge, 0, 0) < huge))
#define MIXED(X) \
    X(by_malloc, malloc(SIZE), sdallocx(block, SIZE, 0)) \
    X(by_free, mallocx(SIZE, 0), free(block))

#elif defined WITH_tcmalloc_minimal
void *tc_malloc(size_t), *tc_calloc(size_t, size_t), *tc_realloc(void *, size_t), *tc_memalign(size_t, size_t),
    *tc_new(size_t), *tc_newarray_aligned(size_t, size_t), tc_free(void *), tc_free_sized(void *, size_t),
    tc_delete_sized(void *, size_t), tc_deletearray_aligned(void *, size_t), cfree(void *);
int tc_posix_memalign(void **, size_t, size_t);
SEED(tc_malloc(1))

#define OWN(X) \
    X(by_malloc, tc_malloc(SIZE), tc_free_sized(block, SIZE)) \
    X(by_calloc, tc_calloc(4, SIZE / 4), tc_free(block)) \
    X(by_realloc, tc_realloc(seed(), SIZE), tc_free(block)) \
    X(by_posix_memalign, tc_posix_memalign(&blocks[i], 64, SIZE) ? NULL : blocks[i], tc_free(block)) \
    X(by_new, tc_new(SIZE), tc_delete_sized(block, SIZE)) \
    X(by_newarray, tc_newarray_aligned(SIZE, 64), tc_deletearray_aligned(block, 64)) \
    X(keep_memalign, tc_memalign(64, SIZE), REQUIRE(!tc_calloc(huge, 8) && block))
#define MIXED(X) \
    X(by_cfree, malloc(SIZE), cfree(block)) \
    X(by_free, tc_malloc(SIZE), free(block))

#elif defined WITH_mimalloc
void *mi_malloc(size_t), *mi_zalloc_aligned(size_t, size_t), *mi_recalloc(void *, size_t, size_t),
    *mi_expand(void *, size_t), *mi_strdup(const char *), *mi_new_n(size_t, size_t), *mi_heap_new(void),
    *mi_heap_malloc_aligned(void *, size_t, size_t), *mi_reallocf(void *, size_t), *mi_new_realloc(void *, size_t),
    *mi_heap_recalloc_aligned_at(void *, void *, size_t, size_t, size_t, size_t), *mi_heap_get_default(void),
    mi_free(void *), mi_free_size(void *, size_t), mi_free_aligned(void *, size_t), mi_heap_destroy(void *);
int mi_reallocarr(void *, size_t, size_t);
SEED(mi_malloc(SIZE - 1))

static void *heap;
static const char text[SIZE] = { [0 ... SIZE - 2] = 'x' };

#define OWN(X) \
    X(by_malloc, mi_malloc(SIZE), mi_free_size(block, SIZE)) \
    X(by_zalloc, mi_zalloc_aligned(SIZE, 256), mi_free_aligned(block, 256)) \
    X(by_recalloc, mi_recalloc(seed(), 4, SIZE / 4), mi_free(block)) \
    X(by_expand, mi_expand(seed(), SIZE), mi_free(block)) \
    X(by_strdup, mi_strdup(text), REQUIRE(!mi_reallocf(block, huge))) \
    X(by_new_n, mi_new_n(4, SIZE / 4), mi_free(block)) \
    X(by_new_realloc, mi_new_realloc(seed(), SIZE), mi_free(block)) \
    X(by_reallocarr, (blocks[i] = seed(), mi_reallocarr(&blocks[i], 4, SIZE / 4) ? NULL : blocks[i]), mi_free(block)) \
    X(by_six_arguments, mi_heap_recalloc_aligned_at(mi_heap_get_default(), seed(), 4, SIZE / 4, 64, 8), mi_free(block)) \
    X(by_heap, mi_heap_malloc_aligned(heap = i ? heap : mi_heap_new(), SIZE, 8 << i % 6), \
      if (block == blocks[0]) mi_heap_destroy(heap)) \
    X(keep_malloc, mi_malloc(SIZE), REQUIRE(!mi_expand(block, huge)))
#define MIXED(X) \
    X(by_mi_free, malloc(SIZE), mi_free(block)) \
    X(by_free, mi_malloc(SIZE), free(block))

#else
void *__libc_malloc(size_t), *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t), __libc_free(void *);
SEED(__libc_malloc(1))

#define OWN(X) \
    X(by_malloc, __libc_malloc(SIZE), __libc_free(block)) \
    X(by_realloc, __libc_realloc(seed(), SIZE), __libc_free(block)) \
    X(keep_memalign, __libc_memalign(64, SIZE), REQUIRE(!__libc_realloc(block, huge)))
#define MIXED(X) \
    X(by_libc_free, malloc(SIZE), __libc_free(block)) \
    X(by_free, __libc_malloc(SIZE), free(block))
#endif
/* clang-format on */

OWN(CASE)
MIXED(CASE)
CASE(by_reallocarray, reallocarray(NULL, 4, SIZE / 4), free(block))

#define RUN(name, make, release) \
    name();                      \
    puts(#name);

void play(void)
{
    OWN(RUN)
}

int main(void)
{
    play();
    MIXED(RUN)
    RUN(by_reallocarray, , )
    return 0;
}
