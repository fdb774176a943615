/* suite.h: each unit test program defines one Check suite, and main.c runs it. */
#pragma once

#include <check.h>

Suite *test_suite(void);

/* Defines test_suite() from a list of tests. */
#define TEST_SUITE(name, ...)                           \
    Suite *test_suite(void)                             \
    {                                                   \
        const TTest *tests[] = { __VA_ARGS__, NULL };   \
        Suite *suite = suite_create(name);              \
        TCase *cases = tcase_create(name);              \
        tcase_set_timeout(cases, 120);                  \
        for (const TTest **test = tests; *test; test++) \
            tcase_add_test(cases, *test);               \
        suite_add_tcase(suite, cases);                  \
        return suite;                                   \
    }
