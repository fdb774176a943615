/* kernel.h: what differs between kernels, from Linux 3.10 on. */
#pragma once

#include "common/protocol/arena.h"

#define PERF_IS_FILTERED "a seccomp filter forbids perf_event_open"

int64_t kernel_tick_ns(void);

/* Which CPU timer never interrupts a system call. If none, `*why_none` says why. */
enum safe_timer kernel_safe_timer(const char **why_none);

/* Whether the signal of a process's CPU timer goes to the thread that is running, and not to the first. */
bool kernel_signals_running_thread(void);

/* Yama's level, or 0. */
int kernel_ptrace_scope(void);

/* Why perf_event_open() failed with that errno. The text lasts until the next call. */
const char *kernel_explain_perf(int failure);

/* Names our pid namespace. 0 if there is no /proc, or if it gives each process another name, as gVisor's
 * does. */
uint64_t kernel_pid_namespace(void);

/* An empty file with no name, whose link in /proc has "/memfd:NAME" in it, or -1. Without memfd_create()
 * (Linux 3.17) it takes room in a file system. `is_mapped` prefers one that is in memory. */
int kernel_memory_file(const char *name, bool is_mapped);

/* Does nothing for one that is no memfd. */
bool kernel_seal(int fd, int seals);

/* How large such a file can safely grow: a mapping that finds no room raises SIGBUS. */
uint64_t kernel_room_for(int fd);

bool kernel_random(void *bytes, size_t size);
