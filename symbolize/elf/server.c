#include "symbolize/elf/server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

#include "common/base/system.h"

enum { PATIENCE_MS = 3000 }; /* For the first byte. The client's own limit is 90 s a try. */

static struct {
    pthread_mutex_t lock;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_get_url) *answering;
    int64_t deadline_ns;
    bool gave_up;
    struct error failure;
} server = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Returns non-zero to stop. */
static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)done, (void)total;
    server.gave_up |= !server.answering(client) && clock_ns(CLOCK_MONOTONIC) > server.deadline_ns;
    return server.gave_up;
}

/* The client brings curl and some thirty other libraries, which would slow every start. */
static void load_client(void)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        error_set(&server.failure, "cannot ask debuginfod: %s", dlerror());
        return;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_set_progressfn) *watch = dlsym(library, "debuginfod_set_progressfn");
    server.find = dlsym(library, "debuginfod_find_debuginfo");
    server.answering = dlsym(library, "debuginfod_get_url");
    if ((server.client = begin()))
        watch(server.client, on_progress);
    else
        error_set(&server.failure, "cannot start the debuginfod client");
}

struct image *server_fetch(const uint8_t *build_id, size_t size, struct error *problem)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!size || !urls || !urls[strspn(urls, " ")])
        return NULL;
    pthread_mutex_lock(&server.lock);
    if (!server.client && !server.failure.message[0])
        load_client();
    char *path = NULL;
    server.deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_MS * MILLISECOND;
    int fd = server.client ? server.find(server.client, build_id, (int)size, &path) : -ENOENT;
    if (fd < 0 && (fd != -ENOENT || server.gave_up) && !server.failure.message[0]) {
        error_set(&server.failure, "no answer from debuginfod at %s: %s", urls,
                  strerror(server.gave_up ? ETIMEDOUT : -fd));
        server.gave_up = true;
    }
    if (fd < 0 && server.failure.message[0])
        *problem = server.failure;
    pthread_mutex_unlock(&server.lock);

    struct image *image = fd < 0 ? NULL : image_adopt(fd, path);
    free(path);
    return image;
}
