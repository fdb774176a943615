/* signals.h: keeps a signal for our clocks, and keeps the program from noticing.
 *
 * A thread's clock signal stays really unblocked, with our handler. What the program asked for is kept as its
 * view: the action here, the mask bit in TLS. Signals that are not ours are forwarded according to that view.
 * One that the view blocks has to stay pending in the kernel, so the thread then gives SIGPROF back and moves
 * its clock to a spare real-time signal. All of these may change errno. */
#pragma once

#include "preload/guest.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

enum { SPARE_SIGNAL = 61 };

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The part of a set that the kernel knows. */
static inline uint64_t signal_bits(const sigset_t *set)
{
    return set->__val[0];
}

/* Changes the real mask, and returns what it was. */
static inline uint64_t signals_mask(int how, uint64_t bits)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, how, &bits, &before, sizeof bits);
    return before;
}

/* Whether the program thinks that the clock signal is blocked, given the real mask. The kernel restores masks
 * behind our back, in sigreturn and siglongjmp: that shows in the loss of signals that were blocked with
 * ours. */
static inline bool signals_view_blocks(uint64_t real)
{
    return local.blocked && (real & local.witness) == local.witness;
}

/* Takes a clock signal for the calling thread, and gives the handler a stack. */
void signals_adopt_thread(const struct thread *thread);

/* For a program that uses SIGPROF past our hooks: moves the calling thread, and all later ones, off it. */
void signals_give_up_sigprof(void);

/* As sigaction(), on the program's view. Returns false, and does nothing, if the signal is not one of ours.
 */
bool signals_exchange_action(int number, const struct sigaction *action, struct sigaction *old);

/* Whether this is a vfork child. Its view is then made real, and it should pass every call on. Between
 * changes of the view, call it only if local.borrower is set: it costs a system call. */
bool signals_are_borrowed(void);

/* Makes the view real around a call that hands it to a new thread or program. The action is made real only
 * with `actions`: that affects all threads. Pass the result to signals_conceal(). */
uint64_t signals_reveal(bool actions);
void signals_conceal(uint64_t revealed, bool actions);

/* Takes our own pending signals off the calling thread, whose clocks are stopped. */
void signals_discard_ours(void);

void signals_after_fork(void);

#pragma GCC visibility pop
