// Uses what libc and libstdc++ keep buffers for, and frees all that is its own. With an argument it also
// leaks in each function named leak_*.
#include "tests/subject.h"

#include <clocale>
#include <cstring>
#include <dirent.h>
#include <dlfcn.h>
#include <iconv.h>
#include <iostream>
#include <netdb.h>
#include <pwd.h>
#include <stdexcept>
#include <string>
#include <thread>

#define LEAK(name, call)                   \
    extern "C" DISTINCT void leak_##name() \
    {                                      \
        USE(call);                         \
    }

static addrinfo *loopback()
{
    addrinfo hints{}, *found = nullptr;
    hints.ai_flags = AI_NUMERICHOST | AI_ADDRCONFIG;
    hints.ai_socktype = SOCK_STREAM;
    return getaddrinfo("127.0.0.1", nullptr, &hints, &found) ? nullptr : found;
}

static const char *volatile text = "text";

LEAK(malloc, malloc(10))
LEAK(new, new std::string(100, 'x'))
LEAK(strdup, strdup(text))
LEAK(fopen, fopen("/dev/null", "r"))
LEAK(opendir, opendir("/"))
LEAK(realpath, realpath("/", nullptr))
LEAK(iconv, iconv_open("UTF-16", "LATIN2"))

int main(int argc, char **)
{
    std::ios::sync_with_stdio(false);
    setlocale(LC_ALL, "C.UTF-8");
    time_t now = time(nullptr);
    USE(localtime(&now));
    USE(getpwuid(0));
    USE(strerror(9999));
    USE(dlopen("libz.so.1", RTLD_NOW));
    USE(dlopen("libnothing.so", RTLD_NOW));
    iconv_close(iconv_open("UTF-16", "LATIN2"));
    if (addrinfo *found = loopback())
        freeaddrinfo(found);
    char *line = nullptr;
    size_t capacity = 0;
    USE(getline(&line, &capacity, stdin));
    free(line);
    printf("%s\n", ctime(&now));
    try {
        std::thread([] { thread_local std::string own(100, 0); }).join();
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        std::cout << error.what() << '\n';
    }
    if (argc > 1)
        for (auto leak :
             { leak_malloc, leak_new, leak_strdup, leak_fopen, leak_opendir, leak_realpath, leak_iconv })
            leak();
}
