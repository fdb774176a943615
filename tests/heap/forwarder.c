/* A layer over glibc's allocator, as tracers and checkers are. */
#include <dlfcn.h>
#include <stddef.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

/* Looks each time, so also after the profiler has started. */
void free(void *block)
{
    static _Thread_local int is_looking __attribute__((tls_model("initial-exec")));
    if (is_looking++ == 0)
        ((void (*)(void *))dlsym(RTLD_NEXT, "free"))(block);
    is_looking--;
}
