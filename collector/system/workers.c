#include "collector/system/workers.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/param.h>

static struct worker {
    _Alignas(128) sem_t begun, done;
    void (*job)(void *argument);
    void *argument;
    bool is_awaited; /* The main thread has yet to see its job done. */
} workers[MOST_WORKERS];

static int count, most = -1;

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *argument)
{
    for (struct worker *worker = argument;; sem_post(&worker->done)) {
        take(&worker->begun);
        worker->job(worker->argument);
    }
    return NULL;
}

int workers_find_idle(void)
{
    for (int i = 0; i < count; i++)
        if (!workers[i].is_awaited || sem_trywait(&workers[i].done) == 0) {
            workers[i].is_awaited = false;
            return i;
        }
    cpu_set_t cpus;
    if (most < 0)
        most = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? MIN(CPU_COUNT(&cpus) - 1, MOST_WORKERS)
                                                             : MOST_WORKERS;
    if (count == most)
        return -1;
    struct worker *worker = &workers[count];
    pthread_t thread;
    sem_init(&worker->begun, 0, 0);
    sem_init(&worker->done, 0, 0);
    if (pthread_create(&thread, NULL, serve, worker) != 0) {
        most = count;
        return -1;
    }
    pthread_detach(thread);
    return count++;
}

void worker_begin(int worker, void (*job)(void *argument), void *argument)
{
    workers[worker].job = job;
    workers[worker].argument = argument;
    workers[worker].is_awaited = true;
    sem_post(&workers[worker].begun);
}

void worker_await(int worker)
{
    if (workers[worker].is_awaited)
        take(&workers[worker].done);
    workers[worker].is_awaited = false;
}

void workers_await(void)
{
    for (int i = 0; i < count; i++)
        worker_await(i);
}
