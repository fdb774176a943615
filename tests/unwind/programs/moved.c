/* moved.c: moves the code of the library that has outer() to other memory, as onto huge pages, and calls it.
 */
#include "tests/subject.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void outer(void), through(void (*callee)(void));

static const char *way;

static int move(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *text = info->dlpi_phdr; text < info->dlpi_phdr + info->dlpi_phnum; text++) {
        if (!strstr(info->dlpi_name, "libchain") || text->p_type != PT_LOAD || !(text->p_flags & PF_X))
            continue;
        uintptr_t first = info->dlpi_addr + text->p_vaddr, start = first & -(uintptr_t)getpagesize();
        size_t bytes = first + text->p_memsz - start;
        int fd = strcmp(way, "file") == 0 ? (int)syscall(SYS_memfd_create, "huge", 0) : -1;
        REQUIRE(fd < 0 || ftruncate(fd, (off_t)bytes) == 0);
        void *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                          fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
        memcpy(copy, (void *)start, bytes);
        REQUIRE(mprotect(copy, bytes, PROT_READ | PROT_EXEC) == 0);
        if (strcmp(way, "unmapped") == 0) { /* A walk meets a frame whose code is not there. */
            munmap((void *)start, bytes);
            void *block = malloc(1);
            USE(block);
            free(block);
        }
        REQUIRE(mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == (void *)start);
    }
    return 0;
}

static void move_all(void)
{
    dl_iterate_phdr(move, NULL);
}

int main(int count, char **words)
{
    REQUIRE(count == 2);
    way = words[1];
    through(move_all);
    outer();
    return 0;
}
