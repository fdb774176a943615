/* sandbox.h: a seccomp filter may kill the program for a system call of ours. */
#pragma once

#include <linux/filter.h>

/* Call before the filter is installed. NULL is the strict mode. Stops recording if need be. */
void sandbox_expect(const struct sock_fprog *filter) __attribute__((visibility("hidden")));
