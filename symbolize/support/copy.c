#include "symbolize/support/copy.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { PAGE_BYTES = 1 << 12, HUGE_PAGE_BYTES = 1 << 21, LARGE_BYTES = 1 << 19 };

/* The kernel aligns a mapping for huge pages if its size suits them. */
static size_t mapped_size(size_t size)
{
    size_t needed = size + COPY_SPARE_BYTES + size / PAGE_BYTES + 1;
    return size < LARGE_BYTES ? needed : roundup(needed, HUGE_PAGE_BYTES);
}

/* Faulting small pages in costs more than filling them, but huge ones are wasted on scattered reads. */
static void prepare_to_write(struct copy *copy, size_t offset, size_t size)
{
    size_t start = offset - offset % HUGE_PAGE_BYTES;
    if (size >= LARGE_BYTES)
        madvise(copy->bytes + start, roundup(offset + size, HUGE_PAGE_BYTES) - start, MADV_HUGEPAGE);
}

bool copy_init(struct copy *copy, int fd, size_t size)
{
    uint8_t *bytes = size > SIZE_MAX / 2 ? MAP_FAILED
                                         : mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *copy =
        (struct copy){ .bytes = bytes, .size = size, .fd = fd, .has_page = bytes + size + COPY_SPARE_BYTES };
    madvise(bytes, mapped_size(size), MADV_NOHUGEPAGE);
    prepare_to_write(copy, 0, fd < 0 ? size : 0);
    return true;
}

void copy_free(struct copy *copy)
{
    if (copy->bytes)
        munmap(copy->bytes, mapped_size(copy->size));
}

struct cursor copy_part(const struct copy *copy, uint64_t offset, uint64_t size)
{
    struct cursor all = cursor_over(copy->bytes, copy->size);
    return cursor_skip(&all, offset) ? cursor_take(&all, size) : (struct cursor){ .failed = true };
}

size_t copy_stream(struct copy *copy, struct cursor *part, void *buffer, size_t capacity)
{
    struct cursor taken = cursor_take_up_to(part, capacity);
    size_t size = cursor_left(&taken);
    for (size_t done = 0; done < size && !copy->failed;) {
        off_t offset = taken.at - copy->bytes + done;
        ssize_t count = TEMP_FAILURE_RETRY(pread(copy->fd, (char *)buffer + done, size - done, offset));
        copy->failed = count <= 0;
        done += count;
    }
    return copy->failed ? 0 : size;
}

struct cursor copy_fill(struct copy *copy, struct cursor part)
{
    if (copy->fd < 0 || !cursor_left(&part))
        return part;
    uint8_t *next = copy->has_page + (part.at - copy->bytes) / PAGE_BYTES;
    uint8_t *end = copy->has_page + (part.end - copy->bytes - 1) / PAGE_BYTES + 1;
    for (uint8_t *first; (first = memchr(next, false, end - next));) {
        for (next = first; next < end && !*next;)
            *next++ = true;
        size_t offset = (first - copy->has_page) * PAGE_BYTES, size = (next - first) * PAGE_BYTES;
        struct cursor rest = copy_part(copy, offset, copy->size - offset);
        prepare_to_write(copy, offset, size);
        copy_stream(copy, &rest, copy->bytes + offset, size);
    }
    return part;
}
