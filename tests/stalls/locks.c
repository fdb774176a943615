/* locks.c: waits once for each lock that makes no call of the pthread library. With OpenMP, for its locks
 * too. */
#include "tests/stalls/span.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { HOLD_MS = 250 };

static atomic_bool is_held;

/* Defines await_NAME(), and contend_NAME() to call it while another thread holds the lock. */
#define LOCK(name, take, release)                           \
    DISTINCT static void *hold_##name(void *unused)         \
    {                                                       \
        take;                                               \
        is_held = true;                                     \
        sleep_ms(HOLD_MS);                                  \
        release;                                            \
        return unused;                                      \
    }                                                       \
    DISTINCT static void await_##name(void)                 \
    {                                                       \
        take;                                               \
        release;                                            \
        USE(0);                                             \
    }                                                       \
    static void contend_##name(void)                        \
    {                                                       \
        is_held = false;                                    \
        pthread_t holder = thread_start(hold_##name, NULL); \
        while (!is_held)                                    \
            sleep_ms(1);                                    \
        SPAN("await_" #name, await_##name());               \
        pthread_join(holder, NULL);                         \
    }

static sem_t tickets;
LOCK(semaphore, sem_wait(&tickets), sem_post(&tickets))
LOCK(stream, flockfile(stderr), funlockfile(stderr))

static struct {
    char before[96];
    pthread_mutex_t mutex;
} table;
LOCK(member, pthread_mutex_lock(&table.mutex), pthread_mutex_unlock(&table.mutex))

#if __GLIBC_PREREQ(2, 28)
#include <threads.h>
static mtx_t ledger;
LOCK(c11, mtx_lock(&ledger), mtx_unlock(&ledger))
#endif

#ifdef _OPENMP
#include <omp.h>
static omp_lock_t grid;
LOCK(openmp, omp_set_lock(&grid), omp_unset_lock(&grid))
#endif

int main(void)
{
    REQUIRE(sem_init(&tickets, 0, 1) == 0);
    contend_semaphore();
    contend_stream();
    contend_member();
#if __GLIBC_PREREQ(2, 28)
    REQUIRE(mtx_init(&ledger, mtx_plain) == thrd_success);
    contend_c11();
#endif
#ifdef _OPENMP
    omp_init_lock(&grid);
    contend_openmp();
#endif
    return 0;
}
