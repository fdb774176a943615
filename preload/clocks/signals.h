/* signals.h: keeps a signal for our clocks, and keeps the program from noticing.
 *
 * A thread's clock signal stays really unblocked, with our handler. What the program asked for is kept as its
 * view, and signals that are not ours are forwarded according to it. In that view the clock signal is blocked
 * whenever a sentinel signal is really blocked, as in any "block everything": so sigreturn, siglongjmp and
 * setcontext, which change masks behind our back, carry the view along.
 *
 * A thread that needs more than that gives SIGPROF back and moves its clock to a spare real-time signal: when
 * it blocks SIGPROF without the sentinel, or when the program turns out to receive SIGPROFs of its own, which
 * the kernel could merge with ours. All of these may change errno. */
#pragma once

#include "preload/state.h"

#include <signal.h>

enum { SENTINEL_SIGNAL = 59, SPARE_SIGNAL = 61 };
enum { SETXID_SIGNAL = 33 }; /* glibc keeps it for setuid(), and lets no thread block it. */

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << ((number - 1) & 63);
}

/* The part of a set that the kernel knows. */
static inline uint64_t signal_bits(const sigset_t *set)
{
    return set->__val[0];
}

/* Blocks all signals but glibc's own two, and returns the real mask from before. */
uint64_t signals_hold(void);

/* Ends a hold. A tick that has waited for this is marked with `flag`, as the time of the call in between. */
void signals_release(uint64_t mask, enum sample_flag flag);

/* The mask as the program sees it, given the real one. */
static inline uint64_t signals_view(uint64_t real)
{
    bool is_hidden = local.clock_signal && !local.blocks_only_sentinel && real & signal_bit(SENTINEL_SIGNAL);
    return is_hidden ? real | signal_bit(local.clock_signal) : real;
}

/* As signals_mask(), on the program's view. `how` must be valid. */
uint64_t signals_change_view(int how, uint64_t bits);

static inline bool signals_has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* Whether the program has a handler for SIGPROF. */
bool signals_are_shared(void);

/* Keeps our handler off alternate stacks: the program has one that is too small for it. */
void signals_avoid_alternate_stacks(void);
int signals_stack_flag(void); /* SA_ONSTACK until then. */

/* Whether the calling thread has a clock signal, and it would be handled on the alternate stack. */
bool signals_use_alternate_stack(void);

/* Takes a clock signal for the calling thread, and gives the handler a stack. */
void signals_adopt_thread(const struct thread *thread);

/* The same from our handler. */
void signals_adopt_interrupted(const struct thread *thread, ucontext_t *context);

/* Takes a signal that reaches a thread with this real mask, and returns it, or 0. */
int signals_take_unblocked(uint64_t real);

/* For a program that uses SIGPROF past our hooks: moves this thread off it now, and the others soon. */
void signals_give_up_sigprof(void);

/* Stops the calling thread's use of any signal. If it is the only thread, the view becomes real for good. */
void signals_withdraw(void);

/* As sigaction(), on the program's view. Returns false, and does nothing, if the signal is not one of ours.
 */
bool signals_exchange_action(int number, const struct sigaction *action, struct sigaction *old);

/* Whether this is a vfork child. Its view is then made real, and it should pass every call on. Between
 * changes of the view, call it only if local.vfork_child is set: it costs a system call. */
bool signals_in_vfork_child(void);

/* Makes the view real around a call that hands it to a new thread or program. The action is made real only
 * with `actions`: that affects all threads. Pass the result to signals_conceal(). */
uint64_t signals_reveal(bool actions);
void signals_conceal(uint64_t revealed);

/* Takes our own pending signals off the calling thread. Returns whether one of the program's remains. */
bool signals_discard_ours(void);

void signals_after_fork(void);
