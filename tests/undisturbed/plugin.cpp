// A library for a C host, built twice under different names.
#include "tests/subject.h"

#include <stdexcept>
#include <string>

extern "C" DISTINCT void PLUGIN_WORK(int ms)
{
    std::string text(1000, 'x');
    USE(text.data());
    SPIN_MS(ms);
}

extern "C" int plugin_run(int ms, void (*callback)())
{
    PLUGIN_WORK(ms);
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        if (callback)
            callback();
        return 42;
    }
}
