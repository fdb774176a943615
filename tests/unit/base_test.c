#include "common/base/intern.h"
#include "tests/unit/suite.h"

START_TEST(map_keeps_every_pair_as_it_grows)
{
    struct idmap map = { 0 };
    for (uint32_t i = 0; i < 5000; i++)
        *idmap_at(&map, i % 7, i / 7) = i + 1;
    for (uint32_t i = 0; i < 5000; i++)
        ck_assert_uint_eq(idmap_get(&map, i % 7, i / 7), i + 1);
    ck_assert_uint_eq(idmap_get(&map, 7, 0), 0);
    idmap_free(&map);
}
END_TEST

START_TEST(equal_strings_share_an_id)
{
    struct intern table = { 0 };
    ck_assert_uint_eq(intern_add(&table, "main"), 1);
    ck_assert_uint_eq(intern_add(&table, "mai"), 2);
    ck_assert_uint_eq(intern_add_bytes(&table, "main loop", 4), 1);
    ck_assert_uint_eq(intern_add(&table, ""), 0);
    ck_assert_str_eq(intern_text(&table, 2), "mai");
    intern_free(&table);
}
END_TEST

TEST_SUITE("base", map_keeps_every_pair_as_it_grows, equal_strings_share_an_id)
