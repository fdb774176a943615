#include "symbolize/elf/server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the first byte: the client's own limit is 90 s a try. Once we have given up, only its cache has time.
 */
enum { PATIENCE_MS = 3000, CACHE_PATIENCE_MS = 250 };

static struct {
    pthread_mutex_t lock;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_get_url) *answering;
    int pipe[2]; /* The child that asks closes it when an answer begins. */
    bool gave_up;
    struct error failure;
} server = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct answer {
    int error;
    char path[PATH_MAX];
};

/* Returns non-zero to stop. */
static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)done, (void)total;
    if (server.answering(client) && server.pipe[1] >= 0) {
        close(server.pipe[1]);
        server.pipe[1] = -1;
    }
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

/* In a child, which can be stopped: the client of elfutils 0.192 does not call back until a server answers.
 */
static void ask(const uint8_t *build_id, size_t size, struct answer *shared)
{
    shared->error = ETIMEDOUT;
    if (pipe2(server.pipe, O_CLOEXEC) != 0) {
        shared->error = errno;
        return;
    }
    pid_t child = fork();
    if (child == 0) {
        char *path = NULL;
        int fd = server.find(server.client, build_id, (int)size, &path);
        snprintf(shared->path, sizeof shared->path, "%s", fd < 0 ? "" : path);
        shared->error = fd < 0 ? -fd : 0;
        _exit(0);
    }
    if (child < 0)
        shared->error = errno;
    close(server.pipe[1]);
    if (child > 0) {
        struct pollfd begun = { .fd = server.pipe[0], .events = POLLIN };
        if (TEMP_FAILURE_RETRY(poll(&begun, 1, server.gave_up ? CACHE_PATIENCE_MS : PATIENCE_MS)) == 0)
            kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(server.pipe[0]);
}

struct image *server_fetch(const uint8_t *build_id, size_t size, struct error *problem)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!size || !urls || !urls[strspn(urls, " ")])
        return NULL;
    struct answer *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED) {
        error_set(problem, "cannot ask debuginfod: %s", strerror(errno));
        return NULL;
    }
    pthread_mutex_lock(&server.lock);
    if (!server.client && !server.failure.message[0])
        load_client();
    answer->error = ENOENT;
    if (server.client)
        ask(build_id, size, answer);
    if (answer->error && answer->error != ENOENT && !server.failure.message[0]) {
        error_set(&server.failure, "no answer from debuginfod at %s: %s", urls, strerror(answer->error));
        server.gave_up = true;
    }
    if (answer->error && server.failure.message[0])
        *problem = server.failure;
    pthread_mutex_unlock(&server.lock);

    int fd = answer->error ? -1 : open(answer->path, O_RDONLY | O_CLOEXEC);
    struct image *image = fd < 0 ? NULL : image_adopt(fd, answer->path);
    munmap(answer, sizeof *answer);
    return image;
}
