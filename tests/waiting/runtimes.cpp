// runtimes.cpp: blocks through C++'s standard library.
#include "tests/waiting/timed.h"

#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>

using namespace std::chrono_literals;

static std::mutex mutex;
static std::shared_mutex shared;

DISTINCT static void await_future(std::future<void> &future)
{
    future.get();
}

DISTINCT static void await_mutex()
{
    std::lock_guard<std::mutex> guard(mutex);
    USE(0);
}

DISTINCT static void await_shared()
{
    std::shared_lock<std::shared_mutex> guard(shared);
    USE(0);
}

DISTINCT static void await_thread(std::thread &thread)
{
    thread.join();
    USE(0);
}

int main()
{
    std::promise<void> promise;
    auto future = promise.get_future();
    std::thread helper([&] {
        mutex.lock();
        shared.lock();
        std::this_thread::sleep_for(200ms);
        promise.set_value();
        std::this_thread::sleep_for(200ms);
        mutex.unlock();
        std::this_thread::sleep_for(200ms);
        shared.unlock();
        std::this_thread::sleep_for(200ms);
    });
    TIMED(await_future, future);
    TIMED(await_mutex);
    TIMED(await_shared);
    TIMED(await_thread, helper);
}
