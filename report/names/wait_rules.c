#include "report/names/wait_rules.h"

#include "report/names/charge.h"

#define UNNAMED_IN_LIBC GLOBS("libc.so.6+0x*", "libc-2.*.so+0x*", "libpthread*+0x*")

/* None of these functions calls the program back, so a frame of one has only the wait inside it. */
/* clang-format off */
const struct wait_rule wait_rules[] = {
    { "the GIL", IS_LOCK | IS_ALWAYS_TIMED, 0, GLOBS("\\[GIL]") },
    /* Python builds these on its locks, which are semaphores. */
    { "a condition", IF_CALLER, 0,
      GLOBS("Condition.wait (threading.py)", "Thread.join (threading.py)", "Thread._wait_for_tstate_lock (threading.py)",
            "_shutdown (threading.py)") },
    { "work", IS_IDLE | IF_CALLER, 0,
      GLOBS("_worker (thread.py)", "*_handle_tasks (pool.py)", "_queue_SimpleQueue_get*", "_queue.*+0x*") },
    { "work", IS_IDLE, 0, GLOBS("SimpleQueue.get (queues.py)", "Queue.get (queues.py)", "get (queues.py)") },

    { "a Java monitor", IS_LOCK, 0,
      GLOBS("ObjectMonitor::[Ee]nter*", "ObjectMonitor::[Rr]eenter*", "ObjectSynchronizer::enter*", "*Runtime*::monitorenter*",
            "SharedRuntime::complete_monitor_locking_C*", "SharedRuntime::monitor_enter_helper*") },
    { "Java's Object.wait", 0, 0, GLOBS("ObjectMonitor::wait*") },
    { "Java's LockSupport.park", 0, 0, GLOBS("Unsafe_Park*") },
    { "a sleep", IS_IDLE, 0, GLOBS("JVM_Sleep*") },
    /* Runtimes park their idle threads on semaphores. */
    { "work", IS_IDLE, 0,
      GLOBS("PosixSemaphore::*", "CompileQueue::get*", "uv_sem_wait", "uv__sem_wait", "v8::base::Semaphore::*") },

    { "a PostgreSQL LWLock", IS_LOCK | IN_POSTGRES, 0, GLOBS("LWLockAcquire*", "LWLockWaitForVar") },
    { "a PostgreSQL lock", IS_LOCK | IN_POSTGRES, 0, GLOBS("ProcSleep", "WaitOnLock", "LockAcquire", "LockAcquireExtended") },
    { "a PostgreSQL spinlock", IS_LOCK | IN_POSTGRES, 0, GLOBS("s_lock", "perform_spin_delay") },

    { "a parking_lot lock", IS_LOCK, 0,
      GLOBS("parking_lot::raw_*", "<parking_lot::raw_*", "lock_api::*::lock*", "lock_api::*::read*", "lock_api::*::write*") },
    { "a condition", 0, 0, GLOBS("parking_lot::condvar::*") },
    { "lock", IS_LOCK | HAS_ADDRESS, 0,
      GLOBS("std::s*Mutex*::lock*", "std::s*RwLock*::read*", "std::s*RwLock*::write*", "std::s*Reentrant*::lock*",
            "<std::s*Mutex*>::lock*", "<std::s*RwLock*>::read*", "<std::s*RwLock*>::write*") },
    { "condition", HAS_ADDRESS, 0, GLOBS("std::s*Condvar::wait*", "<std::s*Condvar>::wait*") },
    { "a channel", 0, 0, GLOBS("std::sync::mp[ms]c::*", "<std::sync::mp[ms]c::*") },

    { "lock", IS_LOCK | HAS_ADDRESS, 0,
      GLOBS("omp_set_*lock*", "GOMP_critical*_start", "GOMP_atomic_start", "gomp_mutex_lock*", "gomp_set_*lock*",
            "__kmp_acquire_*lock*", "__kmpc_critical*", "__kmpc_set_*lock") },
    { "lock", IS_LOCK | HAS_ADDRESS | IF_INNERMOST, AWAITED_LOCK, GLOBS("libgomp*+0x*") },
    { "an OpenMP barrier", IF_INNERMOST, 0, GLOBS("libgomp*+0x*", "gomp_*barrier_wait*") },

    { "lock", IS_LOCK | HAS_ADDRESS | HAS_OWNER | IS_ALWAYS_TIMED | IF_STANDARD, AWAITED_LOCK, GLOBS("*pthread_cond_*wait*") },
    { "condition", HAS_ADDRESS | IF_STANDARD, 0, GLOBS("*pthread_cond_*wait*") },
    { "lock", IS_LOCK | HAS_ADDRESS | HAS_OWNER | IS_TIMED | IF_STANDARD, 0,
      GLOBS("*pthread_mutex_*lock*", "*pthread_rwlock_*lock*") },
    { "semaphore", IS_LOCK | HAS_ADDRESS | IF_STANDARD, 0, GLOBS("*sem_wait*", "*sem_timedwait*", "*sem_clockwait*") },
    { "a thread's end", HAS_OWNER | IF_STANDARD, 0, GLOBS("*pthread_*join*") },
    { "barrier", HAS_ADDRESS | IF_STANDARD, 0, GLOBS("*pthread_barrier_wait") },
    { "lock", IS_LOCK | HAS_ADDRESS | IF_STANDARD, 0, GLOBS("*lll_lock_wait*") },

    /* In a stripped libc these have jumped to a function with no name, and only their futex tells them apart. */
    { "lock", IS_LOCK | HAS_ADDRESS | IF_INNERMOST, AWAITED_LOCK, UNNAMED_IN_LIBC },
    { "semaphore", IS_LOCK | HAS_ADDRESS | IF_INNERMOST, AWAITED_ZERO, UNNAMED_IN_LIBC },
    { "a thread's end", HAS_OWNER | IF_INNERMOST | IF_HELD, AWAITED_FUTEX, UNNAMED_IN_LIBC },
    { 0 },
};
/* clang-format on */

_Static_assert(COUNT_OF(wait_rules) <= MOST_WAIT_RULES + 1, "each has a bit in a word");
