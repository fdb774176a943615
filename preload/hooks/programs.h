/* programs.h: what syscall() needs of the hooks that start programs. */
#pragma once

int hook_execveat(int folder, const char *path, char *const arguments[], char *const environment[],
                  int flags);
