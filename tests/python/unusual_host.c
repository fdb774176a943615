/* unusual_host HABIT CODE: has CPython built in, and runs the code. The habit is one of:
 *   hook   it has an allocator of its own in CPython's chain;
 *   hand   another thread runs the code with the main thread's state, while that one allocates;
 *   idle   another thread waits for a condition of the program's own. */
#include "tests/subject.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { DOMAIN_OBJECT = 2 };

static struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} inner;

void Py_Initialize(void), PyEval_RestoreThread(void *state), *PyEval_SaveThread(void);
void PyMem_GetAllocator(int domain, struct allocator *), PyMem_SetAllocator(int domain, struct allocator *);
int PyRun_SimpleString(const char *code);

static const char *code;
static atomic_bool is_done;

static void *own_malloc(void *context, size_t size)
{
    return inner.malloc(context, size);
}

static void *run_with(void *state)
{
    PyEval_RestoreThread(state);
    REQUIRE(PyRun_SimpleString(code) == 0);
    is_done = true;
    return NULL;
}

static void *idle(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (!is_done)
        pthread_cond_wait(&condition, &mutex);
    return unused;
}

DISTINCT static void allocate_meanwhile(void)
{
    while (!is_done) {
        void *volatile block = malloc(10);
        free(block);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    code = argv[2];
    Py_Initialize();
    pthread_t thread;
    if (strcmp(argv[1], "hand") == 0) {
        REQUIRE(pthread_create(&thread, NULL, run_with, PyEval_SaveThread()) == 0);
        allocate_meanwhile();
        return pthread_join(thread, NULL);
    }
    if (strcmp(argv[1], "hook") == 0) {
        PyMem_GetAllocator(DOMAIN_OBJECT, &inner);
        struct allocator own = inner;
        own.malloc = own_malloc;
        PyMem_SetAllocator(DOMAIN_OBJECT, &own);
    } else {
        REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0);
    }
    return PyRun_SimpleString(code);
}
