/* tracee.h: holds a thread with ptrace for a moment, so that it cannot tell. If the collector dies, the
 * kernel lets it go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>
#include <ucontext.h>

enum tracee_state { TRACEE_AWAITED, TRACEE_STOPPED, TRACEE_HELD, TRACEE_FREE };

struct tracee {
    pid_t pid, tid;
    enum tracee_state state;
    int signal; /* That it was about to take. */
    struct user_regs_struct registers;
    unsigned vain_attempts;
    uint64_t cut_bytes; /* The size of a call that the stop cut short, or 0. */
};

/* NULL if that process can be traced. Otherwise the cause, until the next call. */
const char *tracee_obstacle(pid_t pid);

/* Asks it to stop. Returns false if it cannot be traced. */
bool tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid);

/* For one that is awaited. It may have stopped then, or have ended. `may_reap` is slower. */
void tracee_check(struct tracee *tracee, bool may_reap);

/* Once it has stopped. Returns whether it is on its way out of a system call. */
bool tracee_registers(const struct tracee *tracee, ucontext_t *context);

/* Undoes what the stop did to a call, and lets it go. It stays held while a transfer that was cut short has
 * to wait; call again then. */
void tracee_release(struct tracee *tracee, bool at_any_price);
