/* The loader, and stacks that are hard to walk or have no room. */
#include "tests/undisturbed/scenario.h"

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <ucontext.h>

static void run_plugin(const char *name, int flags, int ms, void (*callback)(void))
{
    void *plugin = dlopen(name, RTLD_NOW | flags);
    REQUIRE(plugin);
    int (*run)(int, void (*)(void)) = (int (*)(int, void (*)(void)))dlsym(plugin, "plugin_run");
    REQUIRE(run && run(ms, callback) == 42 && dlclose(plugin) == 0);
}

SCENARIO(exceptions_in_plugin)
{
    run_plugin("libundisturbed_a.so", 0, 0, marker);
}
SCENARIO(deep_binding)
{
    run_plugin("libundisturbed_a.so", RTLD_DEEPBIND, 10, marker);
}

SCENARIO(another_link_map)
{
    void *plugin = dlmopen(LM_ID_NEWLM, "libundisturbed_a.so", RTLD_NOW);
    REQUIRE(plugin && ((int (*)(int, void (*)(void)))dlsym(plugin, "plugin_run"))(10, marker) == 42);
}

HELPER(reused_range)
{
    run_plugin("libundisturbed_a.so", 0, 0, NULL); /* The C++ library stays from here on. */
    run_plugin("libundisturbed_a.so", 0, 40, NULL);
    run_plugin("libundisturbed_b.so", 0, 120, NULL);
}

static void *churn(void *name)
{
    for (int i = 0; i < 100; i++)
        run_plugin(name, 0, 0, NULL);
    return NULL;
}

SCENARIO(unloading_under_load)
{
    pthread_t first = thread_start(churn, "libundisturbed_a.so"),
              second = thread_start(churn, "libundisturbed_b.so");
    marker();
    thread_join(first);
    thread_join(second);
}

#ifdef __x86_64__
static _Atomic bool is_done;

static void allocate_a_little(void)
{
    allocate_and_free(9);
}

static void *call_through_generated_code(void *unused)
{
    static const char call[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"; /* Its argument, in a frame. */
    enum { COPIES = 256, BYTES = sizeof call - 1 };
    char *code = map(COPIES * BYTES);
    for (size_t i = 0; i < COPIES; i++)
        memcpy(code + i * BYTES, call, BYTES);
    need(mprotect(code, COPIES * BYTES, PROT_EXEC | PROT_READ) == 0);
    for (size_t i = 0; !is_done; i++)
        ((void (*)(void (*)(void)))(code + i % COPIES * BYTES))(allocate_a_little);
    return unused;
}

/* Each of those walks searches all libraries, while malloc() gives back the page of the loader's last entry.
 */
SCENARIO(unloading_trims_the_heap)
{
    run_plugin("libundisturbed_a.so", 0, 0, NULL);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = thread_start(call_through_generated_code, NULL);
    for (long long end = clock_us(CLOCK_MONOTONIC) + (is_bare ? 0 : 1500000);
         clock_us(CLOCK_MONOTONIC) < end;) {
        void *blocks[400];
        for (int i = 0; i < 400; i++)
            blocks[i] = malloc(1000);
        void *plugin = dlopen("libundisturbed_a.so", RTLD_NOW);
        for (int i = 0; i < 400; i++)
            free(blocks[i]);
        usleep(100);
        REQUIRE(plugin && dlclose(plugin) == 0);
        usleep(1000);
    }
    is_done = true;
    for (int i = 0; i < 4; i++)
        thread_join(threads[i]);
    marker();
}
#endif

static int under_loader_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size;
    thread_join(thread_start(marker_thread, unused));
    return 1;
}

SCENARIO(loader_lock_is_held)
{
    dl_iterate_phdr(under_loader_lock, NULL);
}

static void run_coroutine(void (*function)(void), size_t bytes)
{
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){ .ss_sp = map_stack(bytes), .ss_size = bytes };
    coroutine.uc_link = &caller;
    makecontext(&coroutine, function, 0);
    swapcontext(&caller, &coroutine);
    munmap(coroutine.uc_stack.ss_sp, bytes);
}

SCENARIO(coroutines_come_and_go)
{
    run_coroutine(work, 65536);
    run_coroutine(marker, 32768);
}

SCENARIO(coroutine_smaller_than_a_signal)
{
    run_coroutine(marker, 2048);
}

static void *fill_stack(void *unused)
{
    pthread_attr_t attributes;
    void *low;
    size_t bytes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &bytes);
    USE(alloca((char *)__builtin_frame_address(0) - (char *)low - 2048));
    marker();
    return unused;
}

SCENARIO(minimal_thread_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    REQUIRE(pthread_create(&thread, &attributes, fill_stack, NULL) == 0);
    thread_join(thread);
}

static void *await_cancel(void *is_at_once)
{
    pthread_setcanceltype(is_at_once ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED, NULL);
    for (;;)
        if (!is_at_once) {
            allocate_and_free(1);
            pthread_testcancel();
        }
    return NULL;
}

SCENARIO(cancelled_threads)
{
    for (long i = 0; i < 20; i++) {
        pthread_t thread = thread_start(await_cancel, (void *)(i % 2));
        void *result;
        usleep(2000);
        REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
                result == PTHREAD_CANCELED);
    }
    thread_join(thread_start(marker_thread, NULL));
}

#if __GLIBC_PREREQ(2, 28)
static int standard_thread(void *unused)
{
    marker_thread(unused);
    return -5;
}

SCENARIO(standard_threads)
{
    thrd_t thread;
    int result;
    REQUIRE(thrd_create(&thread, standard_thread, NULL) == thrd_success);
    REQUIRE(thrd_join(thread, &result) == thrd_success && result == -5);
}
#endif

static sem_t notified;

static void on_notice(union sigval is_last)
{
    if (is_last.sival_int)
        marker();
    sem_post(&notified);
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        lines += letter == '\n';
    fclose(maps);
    return lines;
}

SCENARIO(threads_started_by_libc)
{
    sem_init(&notified, 0, 0);
    for (int i = 0; i <= 200; i++) {
        timer_t timer;
        struct sigevent event = { .sigev_notify = SIGEV_THREAD,
                                  .sigev_notify_function = on_notice,
                                  .sigev_value = { i == 200 } };
        REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 1 } }, NULL);
        REQUIRE(sem_wait(&notified) == 0 && timer_delete(timer) == 0);
    }
    REQUIRE(count_mappings() < 400);
}

static void *do_nothing(void *unused)
{
    return unused;
}

SCENARIO(threads_started_past_the_hooks)
{
    __typeof__(pthread_create) *create = dlsym(dlopen("libpthread.so.0", RTLD_NOW), "pthread_create");
    for (int i = 0; i <= 200; i++) {
        pthread_t thread;
        REQUIRE(create(&thread, NULL, i == 200 ? marker_thread : do_nothing, NULL) == 0);
        thread_join(thread);
    }
    REQUIRE(count_mappings() < 400);
}

DISTINCT static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        marker();
    USE(depth);
}

SCENARIO(deep_recursion)
{
    descend(50000);
}

/* Generated code with no tables, which calls its first argument with the second as its frame pointer. */
static void call_with_frame_pointer(uintptr_t pointer)
{
#ifdef __aarch64__
    static const uint32_t code[] = { 0xa9bf7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#else
    static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
    char *memory = memcpy(map(sizeof code), code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
    need(mprotect(memory, sizeof code, PROT_EXEC) == 0);
    ((void (*)(void (*)(void), uintptr_t))memory)(marker, pointer);
    munmap(memory, sizeof code);
}

SCENARIO(frame_pointer_is_garbage)
{
    call_with_frame_pointer(0xdeadbeefdeadbeef);
}
SCENARIO(frame_pointer_into_guard)
{
    call_with_frame_pointer((uintptr_t)map_stack(1) - 8);
}

SCENARIO(frame_pointer_loops)
{
    uintptr_t frame[2] = { (uintptr_t)frame, (uintptr_t)frame };
    call_with_frame_pointer(frame[0]);
}
