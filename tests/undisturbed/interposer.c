/* interposer.c: another preloaded library, with no versions, as a sanitizer's has none. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
    dprintf(STDOUT_FILENO, "interposed posix_spawn\n");
    return ((__typeof__(posix_spawn) *)dlsym(RTLD_NEXT, "posix_spawn"))(pid, path, actions, attributes,
                                                                        arguments, environment);
}

void quick_exit(int status)
{
    dprintf(STDOUT_FILENO, "interposed quick_exit\n");
    _exit(status);
}
