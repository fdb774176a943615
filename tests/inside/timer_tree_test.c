#include "common/format/timer_tree.h"
#include "tests/unit/suite.h"

static uint32_t names_on_path(const struct timer_tree *tree, uint32_t place)
{
    uint32_t names = 0;
    for (; place; place = tree->places.items[place].parent)
        names |= 1U << tree->places.items[place].name;
    return names;
}

START_TEST(a_path_has_every_running_name_and_ends_with_the_innermost)
{
    enum { NAMES = 5, DEEPEST = 500 };
    struct timer_tree tree = { 0 };
    uint32_t places[DEEPEST + 1] = { 0 }, running[DEEPEST + 1] = { 0 }, depth = 0;
    unsigned seed = 7;
    for (int step = 0; step < 20000; step++) {
        if (depth == DEEPEST || (depth && rand_r(&seed) % 2)) {
            depth = rand_r(&seed) % 50 ? depth - 1 : 0;
            continue;
        }
        uint32_t name = 1 + rand_r(&seed) % NAMES, place = timer_tree_enter(&tree, places[depth], name);
        running[depth + 1] = running[depth] | 1U << name;
        places[++depth] = place;
        ck_assert(tree.places.items[place].name == name && names_on_path(&tree, place) == running[depth] &&
                  tree.places.items[place].depth <= 2 * NAMES);
    }
    timer_tree_free(&tree);
}
END_TEST

START_TEST(distinct_names_stop_at_the_greatest_depth)
{
    struct timer_tree tree = { 0 };
    uint32_t place = 0;
    for (uint32_t name = 1; name < 10 * TIMER_MAX_DEPTH; name++)
        place = timer_tree_enter(&tree, place, name);
    ck_assert_uint_eq(tree.places.items[place].name, TIMER_MAX_DEPTH);
    timer_tree_free(&tree);
}
END_TEST

TEST_SUITE("timer_tree", a_path_has_every_running_name_and_ends_with_the_innermost,
           distinct_names_stop_at_the_greatest_depth)
