/* loader.c: libraries come and go, and others take their places. */
#include "preload/unwind/loader.h"
#include "preload/unwind/shortcut.h"
#include "tests/unwind/odd_frames.h"
#include "tests/unwind/trail.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <iconv.h>
#include <stdatomic.h>

static const char *const plugins[] = { "libunwind_plugin_a.so", "libunwind_plugin_b.so",
                                       "libunwind_plugin_c.so" };

static _Thread_local struct {
    uintptr_t address;
    uint64_t frame;
} last_call;
static atomic_int replacements; /* Calls from the address of the previous one, but from another library. */

/* Each walk comes first in its turn: whichever notices the new library would clear the way for the other. */
DISTINCT void check_plugin_frame(const void *caller)
{
    static _Thread_local unsigned turn;
    const struct trail *trail = TRAIL(caller);
    if (turn++ / 12 % 2)
        REQUIRE(is_whole_or_excused(sample_here(trail)));
    REQUIRE(!walk_here(trail)->truncated);
    uint64_t frame = compare_frame_at(trail->return_address);
    replacements += trail->return_address == last_call.address && frame != last_call.frame;
    last_call.address = trail->return_address;
    last_call.frame = frame;
}

static void take_turns(int rounds, int (*unload)(void *))
{
    for (int round = 0; round < rounds; round++) {
        void *library = dlopen(plugins[round % 3], RTLD_NOW);
        REQUIRE(library);
        void (*call)(const struct trail *, callee *) = dlsym(library, "plugin_call");
        for (int i = 0; i < 3; i++) {
            call(NULL, check_plugin_frame);
            walk_here(NULL);
        }
        REQUIRE(unload(library) == 0);
    }
}

static void reused_range(void)
{
    for (int i = 0; i < SHORTCUT_WARM_UP; i++)
        walk_here(NULL);
    take_turns(40, dlclose);
    REQUIRE(replacements > 0);
}

/* A library that was opened with RTLD_DEEPBIND calls libc's own dlclose(). */
static void unseen_dlclose(void)
{
    take_turns(40, dlsym(dlopen(LIBDL_SO, RTLD_NOW), "dlclose"));
    REQUIRE(replacements > 0);
}

static void *take_turns_in_thread(void *unused)
{
    take_turns(400, dlclose);
    return unused;
}

static void concurrent_unloading(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = thread_start(take_turns_in_thread, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void check_search(const void *address)
{
    struct dl_find_object object;
    enum loader_answer answer;
    while ((answer = loader_search((uintptr_t)address, &object)) == LOADER_BUSY)
        continue;
    Dl_info info;
    struct link_map *map;
    bool is_known = dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP);
    REQUIRE(answer == (is_known ? LOADER_FOUND : LOADER_NONE));
    REQUIRE(!is_known || (object.dlfo_link_map == map && object.dlfo_map_start == info.dli_fbase));
}

static void *load_and_search(void *first)
{
    for (uintptr_t round = (uintptr_t)first; round < 3000; round++) {
        void *library = dlopen(plugins[round % 3], RTLD_NOW);
        REQUIRE(library);
        const void *addresses[] = { dlsym(library, "plugin_call"), &library, plugins, stdout, NULL };
        for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++)
            check_search(addresses[i]);
        struct dl_find_object object;
        for (int i = 0; i < 300; i++) /* To the end of the list, while other threads change it. */
            REQUIRE(loader_search((uintptr_t)&object, &object) != LOADER_FOUND);
        REQUIRE(dlclose(library) == 0);
    }
    return NULL;
}

/* What stands in for _dl_find_object(). */
static void list_search(void)
{
    check_search(plugins);
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        threads[i] = thread_start(load_and_search, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void convert_from(const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    REQUIRE(converter != (iconv_t)-1 && iconv_close(converter) == 0);
}

/* glibc unloads a module once a few others have been released after it. */
static void iconv_modules(void)
{
    for (int round = 0; round < 24; round++) {
        convert_from(round % 2 ? "PLUGIN-A" : "PLUGIN-B");
        for (int i = 0; i < 4; i++)
            convert_from("ISO-8859-2");
    }
    REQUIRE(replacements > 0);
}

static void constructors(void)
{
    extern bool constructor_was_checked;
    REQUIRE(constructor_was_checked);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = { { "reused_range", reused_range },
                                              { "unseen_dlclose", unseen_dlclose },
                                              { "concurrent_unloading", concurrent_unloading },
                                              { "list_search", list_search },
                                              { "iconv_modules", iconv_modules },
                                              { "constructors", constructors },
                                              { 0 } };
    return run_case(cases, argc, argv);
}
