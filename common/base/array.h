/* array.h: growable arrays, and libiberty's allocators (xmalloc, xcalloc, xstrdup), which exit
 * when memory runs out. Not for the preloaded library. A zeroed array is empty; growth moves the items. */
#pragma once

#define HAVE_DECL_BASENAME 1
#define HAVE_DECL_ASPRINTF 1
#define HAVE_DECL_VASPRINTF 1
#include <libiberty.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The caller frees the result. libiberty's own xasprintf() misreads %z and %t. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#pragma GCC poison xasprintf xvasprintf

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = needed > *capacity * 2 ? needed : *capacity * 2;
    return xrealloc(items, *capacity * item_bytes);
}

#define array_reserve(array, needed) \
    ((array)->items = array_grow((array)->items, &(array)->capacity, (needed), sizeof *(array)->items))

/* Appends a value or a compound literal. */
#define array_push(array, ...)                               \
    do {                                                     \
        __typeof__(*(array)->items) pushed_ = (__VA_ARGS__); \
        array_reserve(array, (array)->count + 1);            \
        (array)->items[(array)->count++] = pushed_;          \
    } while (0)

/* Appends zeroed items until there are at least `needed`. */
#define array_extend(array, needed)                                                                          \
    do {                                                                                                     \
        size_t needed_ = (needed);                                                                           \
        if (needed_ > (array)->count) {                                                                      \
            array_reserve(array, needed_);                                                                   \
            memset((array)->items + (array)->count, 0, (needed_ - (array)->count) * sizeof *(array)->items); \
            (array)->count = needed_;                                                                        \
        }                                                                                                    \
    } while (0)

#define array_sort(array, compare) \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)

#define array_free(array) (free((array)->items), (void)memset((array), 0, sizeof *(array)))

/* Declares `item` as a pointer to each item in turn. The body must not grow the array. */
#define array_each(item, array)                                \
    for (__typeof__(*(array)->items) *(item) = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* Keeps, in order, the items for which `stays` is true. That sees each in turn, as `item`. */
#define array_filter(item, array, stays)           \
    do {                                           \
        size_t kept_ = 0;                          \
        array_each(item, array)                    \
            if (stays)                             \
                (array)->items[kept_++] = *(item); \
        (array)->count = kept_;                    \
    } while (0)

/* For a loop whose items refer to places all over a larger array: an item to prefetch for, `stages` of the
 * way from use. */
static inline size_t look_ahead(size_t index, size_t count, size_t stages)
{
    return index + 12 * stages < count ? index + 12 * stages : index;
}

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof *(fixed))

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
