#include "common/protocol/settings.h"
#include "tests/unit/suite.h"

#include <stdlib.h>
#include <string.h>

static struct settings settings;
static struct error err;

static bool accepts(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    bool accepted = settings_from_environment(&settings, &err);
    unsetenv(variable);
    return accepted;
}

START_TEST(sizes_are_read_as_people_type_them)
{
    const char *forms[] = { "512k", "512K", "512KiB", " 512 kb\r", "524288", "0.5M" };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        ck_assert_msg(accepts("RINGPROF_SAMPLE_BYTES", forms[i]), "%s", forms[i]);
        ck_assert_uint_eq(settings.sample_bytes, 524288);
    }
}
END_TEST

START_TEST(lists_ignore_case_and_spaces)
{
    ck_assert(accepts("RINGPROF_MODE", " Time_Thread , ALLOCATIONS,"));
    ck_assert_uint_eq(settings.modes, MODE_TIME_THREAD | MODE_ALLOCATIONS);
    ck_assert(accepts("RINGPROF_MODE", ""));
    ck_assert_uint_eq(settings.modes, 0);
}
END_TEST

START_TEST(wrong_values_name_their_variable)
{
    const char *wrong[][2] = { { "RINGPROF_RATE", "0" },           { "RINGPROF_RATE", "10001" },
                               { "RINGPROF_RATE", "1,000" },       { "RINGPROF_RATE", "nan" },
                               { "RINGPROF_SAMPLE_BYTES", "-1" },  { "RINGPROF_SAMPLE_BYTES", "1e30" },
                               { "RINGPROF_SAMPLE_BYTES", "big" }, { "RINGPROF_CLOCK", "wall" },
                               { "RINGPROF_CHILDREN", "2" } };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        ck_assert_msg(!accepts(wrong[i][0], wrong[i][1]), "%s", wrong[i][1]);
        ck_assert(strstr(err.message, wrong[i][0]) && strstr(err.message, wrong[i][1]));
    }
}
END_TEST

TEST_SUITE("settings", sizes_are_read_as_people_type_them, lists_ignore_case_and_spaces,
           wrong_values_name_their_variable)
