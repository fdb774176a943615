#include "tests/waiting/timed.h"

void plugin_wait(void)
{
    sleep_ms(150);
}
