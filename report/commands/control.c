#include "report/commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

/* A file may be rotated away between its opening and the request. */
enum { TRIES = 3 };

static bool is_running(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool running = fd >= 0 && control_is_running(fd);
    if (fd >= 0)
        close(fd);
    return running;
}

static const char *find_running(struct error *err)
{
    static glob_t found; /* It holds the result. */
    globfree(&found);
    const char *path = NULL, *other = NULL;
    glob("*.rprof", GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_running(found.gl_pathv[i]))
            *(path ? &other : &path) = found.gl_pathv[i];
    if (other)
        error_set(err, "both %s and %s are being recorded: name one", path, other);
    else if (!path)
        error_set(err, "no .rprof file in this folder is being recorded: name one");
    return other ? NULL : path;
}

const char *control_choose_file(const char *path, struct error *err)
{
    for (int try = 0; !path && try < TRIES; try++, usleep(path ? 0 : 2000))
        path = find_running(err);
    return path;
}

bool control_request(const char *path, enum control_request request, struct error *err)
{
    for (int try = 0; try < TRIES; try++) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return error_set(err, "cannot open %s: %s", path, strerror(errno));
        bool is_done = control_send(fd, request, err);
        close(fd);
        if (is_done)
            return true;
    }
    error_prefix(err, path);
    return false;
}

enum outcome control_run(const struct options *options, struct error *err)
{
    const word_list *words = &options->arguments;
    bool starts = words->count && strcasecmp(words->items[0], "start") == 0;
    if (!words->count || (!starts && strcasecmp(words->items[0], "stop") != 0) || words->count > 2)
        return misused(err, "say start or stop, and then at most one file");
    const char *path = control_choose_file(words->count > 1 ? words->items[1] : NULL, err);
    bool ok = path && control_request(path, starts ? CONTROL_START : CONTROL_STOP, err);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}
