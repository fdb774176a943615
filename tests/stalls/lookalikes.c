/* lookalikes.c SCENE: waits that could be taken for something that they are not. */
#include "tests/stalls/span.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static sem_t tickets;

/* ---- A function of the user's that has the name of one of PostgreSQL's. */

DISTINCT static void *s_lock(void *mutex)
{
    SPAN("s_lock", pthread_mutex_lock(mutex));
    pthread_mutex_unlock(mutex);
    return NULL;
}

static void hold(pthread_mutex_t *mutex, long ms)
{
    pthread_mutex_lock(mutex);
    pthread_t thread = thread_start(s_lock, mutex);
    sleep_ms(ms);
    pthread_mutex_unlock(mutex);
    pthread_join(thread, NULL);
}

static void namesake(void)
{
    hold(&first, 300);
}

/* ---- Waits that last until the input ends. Each line of it brings a short one. */

static void *take_ticket(void *unused)
{
    sem_wait(&tickets);
    return unused;
}

static void until_told(void)
{
    sem_init(&tickets, 0, 0);
    pthread_mutex_lock(&first);
    pthread_t threads[] = { thread_start(s_lock, &first), thread_start(take_ticket, NULL) };
    while (first.__data.__lock < 2)
        sleep_ms(1);
    for (puts("ready 0 0"); getchar() != EOF;)
        hold(&second, 30);
    pthread_mutex_unlock(&first);
    sem_post(&tickets);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* ---- A mutex that one thread locks and another unlocks. */

static void *pass_gate(void *unused)
{
    while (pthread_mutex_lock(&first) == 0)
        continue;
    return unused;
}

static void gate(void)
{
    thread_start(pass_gate, NULL);
    for (int i = 0; i < 2; i++) {
        sleep_ms(200);
        pthread_mutex_unlock(&first);
    }
    sleep_ms(500);
}

/* ---- A cycle that ends, as its waits have a time limit. */

static void *cross(void *is_reversed)
{
    pthread_mutex_lock(is_reversed ? &second : &first);
    while (!(is_reversed ? &first : &second)->__data.__lock)
        sleep_ms(1);
    long long end_us = clock_us(CLOCK_REALTIME) + 500000;
    pthread_mutex_timedlock(is_reversed ? &first : &second,
                            &(struct timespec){ end_us / 1000000, end_us % 1000000 * 1000 });
    SPIN_MS(200);
    return NULL;
}

static void back_off(void)
{
    thread_start(cross, &first);
    cross(NULL);
}

/* ---- A thread that the C library knows nothing of. */

static atomic_bool has_woken;

static int wake_often(void *word)
{
    for (int i = 0; i < 1000; i++)
        syscall(SYS_futex, word, (long)FUTEX_WAKE_PRIVATE, 1L);
    has_woken = true;
    return 0;
}

static void raw_thread(void)
{
    enum { PAGE = 65536, SHARED = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD };
    char *area = mmap(NULL, 4UL * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **storage = (void **)(area + PAGE);
    REQUIRE(mprotect(storage, 4096, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(mprotect(area + 3L * PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
    storage[0] = storage;
    syscall(SYS_futex, &first, (long)FUTEX_WAKE_PRIVATE, 1L); /* Binds the symbol. */
    REQUIRE(clone(wake_often, area + 4L * PAGE, SHARED | CLONE_SETTLS, &first, NULL, storage, NULL) > 0);
    while (!has_woken)
        sleep_ms(1);
}

int main(int argc, char **argv)
{
    return play_scene((const struct scene[]){ { "namesake", namesake },
                                              { "until_told", until_told },
                                              { "gate", gate },
                                              { "back_off", back_off },
                                              { "raw_thread", raw_thread },
                                              { 0 } },
                      argv[argc > 0]);
}
