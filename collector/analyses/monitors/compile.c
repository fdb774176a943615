#include "collector/analyses/monitors/compile.h"

#include "collector/system/kernel.h"
#include "common/base/array.h"
#include "common/protocol/launch.h"

#include <errno.h>
#include <fnmatch.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* By the shell, because a compiler's variable may hold flags. */
#define COMMAND(compiler) "exec " compiler " -O2 -g -shared -fPIC -I \"$1\" -o \"$2\" \"$3\" -lm"

static const struct language {
    const char *glob, *command;
} languages[] = {
    { "*.c", COMMAND("${CC:-cc}") },
    { "*.@(cc|cpp|cxx|C)", COMMAND("${CXX:-c++}") },
};

static bool run_compiler(const char *command, char *headers, char *object, char *source, struct error *err)
{
    int output = kernel_memory_file("compiler", false), status = -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    /* A compiler's cache may leave a server behind, which must not hold the launcher's pipe. */
    posix_spawn_file_actions_addclose(&actions, LAUNCH_ANSWER_FD);
    pid_t pid;
    char *arguments[] = { "sh", "-c", (char *)command, "sh", headers, object, source, NULL };
    int failure = posix_spawn(&pid, "/bin/sh", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (!failure)
        waitpid(pid, &status, 0);

    char text[sizeof err->message / 2 + 256] = "";
    ssize_t size = pread(output, text, sizeof text - 1, 0);
    close(output);
    if (size > 0 && strrchr(text, '\n'))
        *strrchr(text, '\n') = '\0';
    return status == 0 || error_set(err, "cannot compile it: %s", failure ? strerror(failure) : text);
}

bool monitor_compile(const char *file, const char *collector, struct monitor_object *object,
                     struct error *err)
{
    char source[PATH_MAX], headers[PATH_MAX];
    if (!realpath(file, source) || access(source, R_OK) != 0)
        return error_set(err, "%s", strerror(errno));
    const struct language *language = languages;
    while (language < languages + COUNT_OF(languages) && fnmatch(language->glob, file, FNM_EXTMATCH) != 0)
        language++;
    object->is_temporary = language < languages + COUNT_OF(languages);
    if (!object->is_temporary)
        return memcpy(object->path, source, sizeof source);

    snprintf(object->path, sizeof object->path, "%sringprof-monitor-XXXXXX", choose_tmpdir());
    int fd = mkstemp(object->path);
    if (fd < 0)
        return error_set(err, "cannot create %s: %s", object->path, strerror(errno));
    close(fd);
    launch_locate(collector, "include", headers);
    if (run_compiler(language->command, headers, object->path, source, err))
        return true;
    unlink(object->path);
    return false;
}
