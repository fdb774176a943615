/* sandbox.h: a seccomp filter may kill the program for a system call of ours. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>

/* Call before the filter is installed. NULL is the strict mode. Stops recording if need be. */
void sandbox_expect(const struct sock_fprog *filter);

/* The program's own prctl(). */
int sandbox_prctl(int option, long mode, long filter, long d, long e);

/* A filter holds for new programs too, so their environment must tell them what it forbids. The second
 * returns that environment, which it may build in as many pointers as the first asks for. */
size_t sandbox_room_to_warn(char *const *environment);
char *const *sandbox_warn(char *const *environment, char **room, size_t room_count);

#define SANDBOX_WARN(environment)                          \
    size_t room_count = sandbox_room_to_warn(environment); \
    char *room[room_count + 1];                            \
    (environment) = sandbox_warn(environment, room, room_count)
