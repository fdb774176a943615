/* Each case allocates once. A `wrap_` function must lose its row to its `use_` caller, and a `keep_` function
 * must keep it. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Exported, so that no constant is propagated into them. */
#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

struct pair {
    size_t size;
    void *next;
};

struct pool {
    void *(*get)(void *context, size_t size);
    void *context;
    size_t size;
};

void *volatile sink;
void *(*hook)(size_t) = malloc;
size_t counted;
struct pool spare;
static char text[1 << 16];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

APART void die(size_t size)
{
    fprintf(stderr, "no room for %zu bytes\n", size);
    exit(1);
}

APART void *wrap_checked(size_t size)
{
    void *block = malloc(size ? size : 1);
    if (!block)
        die(size);
    return block;
}

APART void *wrap_chain(const char *purpose, size_t size)
{
    void *block = wrap_checked(size);
    counted += *purpose;
    return block;
}

APART void *wrap_tail(const char *purpose, size_t size)
{
    return wrap_chain(purpose, size + 1);
}

APART void *wrap_outer(size_t size)
{
    void *block = wrap_tail("outer", size);
    counted++;
    return block;
}

APART void *wrap_locked(size_t size)
{
    pthread_mutex_lock(&lock);
    void *block = malloc(size);
    counted += malloc_usable_size(block);
    pthread_mutex_unlock(&lock);
    return block;
}

static APART void count(size_t size)
{
    __atomic_fetch_add(&counted, size, __ATOMIC_RELAXED);
}

APART void *wrap_counted(size_t size)
{
    void *block = malloc(size);
    count(size);
    return block;
}

APART void *wrap_retried(size_t size)
{
    for (int tries = 0; tries < 3; tries++) {
        void *block = malloc(size);
        if (block)
            return block;
        malloc_trim(0);
    }
    abort();
}

APART void *wrap_hooked(size_t size)
{
    void *block = hook(size);
    counted += size;
    return block;
}

APART void *wrap_get(void *context, size_t size)
{
    void *block = malloc(size);
    *(size_t *)context += size;
    return block;
}

APART void *wrap_method(struct pool *pool, size_t size)
{
    void *block = pool->get(pool->context, size);
    if (!block)
        abort();
    return block;
}

APART void *wrap_product(size_t count, size_t size)
{
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : malloc(bytes);
    if (!block)
        abort();
    return block;
}

APART void *wrap_header(size_t size)
{
    struct pair *header = malloc(sizeof *header + size);
    if (!header)
        return NULL;
    *header = (struct pair){ size, NULL };
    return header + 1;
}

APART void *wrap_aligned(size_t size)
{
    char *block = malloc(size + 72);
    void **aligned = (void **)(((uintptr_t)block + 72) & ~(uintptr_t)63);
    aligned[-1] = block;
    return aligned;
}

APART void *wrap_memalign(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? NULL : block;
}

APART void *wrap_zeroed(size_t size)
{
    void *block = wrap_checked(size);
    memset(block, 0, size);
    return block;
}

APART void *wrap_zeroed_by_loop(size_t size)
{
    char *block = wrap_checked(size);
    for (size_t i = 0; i < size; i++)
        block[i] = 0;
    return block;
}

APART void *wrap_resized(void *old, size_t size)
{
    void *block = realloc(old, size);
    if (!block && size)
        die(size);
    return block;
}

INLINED void *wrap_inlined(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    counted += size;
    return block;
}

INLINED void *wrap_inlined_twice(size_t count, size_t size)
{
    return wrap_inlined(count * size);
}

APART void *keep_fixed(size_t size)
{
    void *block = malloc(4000);
    counted += size;
    return block;
}

APART void *keep_fixed_with_context(const char *purpose)
{
    void *block = wrap_tail(purpose, 4000);
    counted++;
    return block;
}

APART void *keep_fixed_method(struct pool *pool, size_t size)
{
    void *block = pool->get(&pool->size, 4000);
    counted += size;
    return block;
}

APART void *keep_fixed_resize(void *old)
{
    void *block = wrap_resized(old, 4000);
    counted++;
    return block;
}

APART void *keep_sized_by_field(struct pool *pool)
{
    void *block = malloc(pool->size);
    counted++;
    return block;
}

APART void *keep_fields(size_t size)
{
    struct pair *pair = wrap_checked(size);
    pair->size = size;
    return pair;
}

APART void *keep_null_field(size_t size)
{
    struct pair *pair = malloc(size);
    pair->next = NULL;
    return pair;
}

APART void *keep_copy(size_t size)
{
    return memcpy(malloc(size), text, size);
}

APART void *keep_copy_after_header(size_t size)
{
    size_t *header = malloc(size + sizeof size);
    *header = size;
    memcpy(header + 1, text, size);
    return header + 1;
}

APART void *keep_pattern(size_t size)
{
    return memset(malloc(size), 'x', size);
}

APART void *keep_loop(size_t size)
{
    int *numbers = malloc(size * sizeof *numbers);
    for (size_t i = 0; i < size; i++)
        numbers[i] = (int)i;
    return numbers;
}

APART void fill(char *block, size_t size)
{
    while (size--)
        *block++ = (char)size;
}

APART void *keep_handed_on(size_t size)
{
    char *block = malloc(size);
    fill(block, size);
    return block;
}

APART void *keep_printed(size_t size)
{
    char *block = malloc(size);
    snprintf(block, size, "%zu", size);
    return block;
}

APART void *keep_global(size_t size)
{
    sink = malloc(size);
    return NULL;
}

APART void *keep_member(struct pool *pool, size_t size)
{
    pool->context = malloc(size);
    return pool;
}

APART void *keep_stream(size_t size)
{
    void *stream = fmemopen(text, size, "r");
    counted++;
    return stream;
}

INLINED void *keep_inlined(size_t size)
{
    struct pair *pair = wrap_inlined(size);
    pair->size = size;
    return pair;
}

#define CASES(X)                                  \
    X(checked, wrap_checked(size))                \
    X(chain, wrap_outer(size))                    \
    X(locked, wrap_locked(size))                  \
    X(counted, wrap_counted(size))                \
    X(retried, wrap_retried(size))                \
    X(hooked, wrap_hooked(size))                  \
    X(method, wrap_method(pool, size))            \
    X(product, wrap_product(size, 3))             \
    X(header, wrap_header(size))                  \
    X(aligned, wrap_aligned(size))                \
    X(memalign, wrap_memalign(size))              \
    X(zeroed, wrap_zeroed(size))                  \
    X(zeroed_by_loop, wrap_zeroed_by_loop(size))  \
    X(resized, wrap_resized(NULL, size))          \
    X(inlined, wrap_inlined(size))                \
    X(inlined_twice, wrap_inlined_twice(2, size)) \
    X(1, keep_fixed(size))                        \
    X(2, keep_fixed_with_context("fixed"))        \
    X(3, keep_fixed_method(pool, size))           \
    X(4, keep_fixed_resize(NULL))                 \
    X(5, keep_sized_by_field(pool))               \
    X(6, keep_fields(size))                       \
    X(7, keep_null_field(size))                   \
    X(8, keep_copy(size))                         \
    X(9, keep_copy_after_header(size))            \
    X(10, keep_pattern(size))                     \
    X(11, keep_loop(size))                        \
    X(12, keep_handed_on(size))                   \
    X(13, keep_printed(size))                     \
    X(14, keep_global(size))                      \
    X(15, keep_member(&spare, size))              \
    X(16, keep_stream(size))                      \
    X(17, keep_inlined(size))

#define DEFINE(name, call)                                \
    APART void use_##name(struct pool *pool, size_t size) \
    {                                                     \
        sink = call;                                      \
        counted += pool->size + size;                     \
    }
CASES(DEFINE)

int main(void)
{
    size_t size = 5000;
    static size_t used;
    static struct pool pool = { wrap_get, &used, 6000 };
#define CALL(name, call) use_##name(&pool, size);
    CASES(CALL)
    return 0;
}
