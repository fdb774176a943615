/* teams.cpp: pools of threads that wait for different things. All start in the same function of the
 * standard library, and with "named" they have numbered names. */
#include "tests/subject.h"

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

static std::mutex mutex;
static std::condition_variable changed;
static bool is_over;

DISTINCT static void await_job()
{
    std::unique_lock<std::mutex> lock(mutex);
    while (!is_over)
        changed.wait(lock);
}

DISTINCT static void query_database()
{
    USE(usleep(180000));
}

DISTINCT static void read_cache()
{
    USE(usleep(10000));
}

DISTINCT static void serve()
{
    for (int i = 0; i < 4; i++) {
        query_database();
        read_cache();
    }
    USE(0);
}

DISTINCT static void crunch()
{
    SPIN_MS(150);
}

int main(int argc, char **argv)
{
    bool is_named = argc > 1 && strcmp(argv[1], "named") == 0;
    auto start = [&](std::vector<std::thread> &pool, int count, void (*work)(), const std::string &name) {
        for (int i = 0; i < count; i++) {
            pool.emplace_back(work);
            if (is_named)
                pthread_setname_np(pool.back().native_handle(), (name + std::to_string(i)).c_str());
        }
    };
    std::vector<std::thread> idle, busy;
    start(idle, 40, await_job, "spare-");
    start(busy, 12, serve, "request #");
    start(busy, 1, crunch, "cruncher");
    for (std::thread &thread : busy)
        thread.join();
    {
        std::lock_guard<std::mutex> lock(mutex);
        is_over = true;
    }
    changed.notify_all();
    for (std::thread &thread : idle)
        thread.join();
}
