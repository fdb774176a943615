#include "collector/analyses/heap/blocks.h"
#include "tests/unit/suite.h"

enum { PLACES = 20000 };

/* Dense, odd, far apart and tagged addresses. */
static uint64_t address_of(uint64_t place)
{
    const uint64_t strides[] = { 16, 1, 1 << 20, UINT64_C(1) << 49 };
    return (place % 4 << 40) + place / 4 * strides[place % 4];
}

START_TEST(table_agrees_with_a_plain_array)
{
    static struct block model[PLACES];
    struct blocks blocks = { 0 };
    unsigned seed = 1, differences = 0;
    for (uint32_t step = 1; step <= 600000; step++) {
        uint32_t place = rand_r(&seed) % PLACES;
        bool is_filling = step / 100000 % 2 == 0;
        struct block block = { 0 };
        if (is_filling && rand_r(&seed) % 4)
            block = (struct block){ step % 9 ? step % 100 : BLOCK_MAX_SIZE - 1, step };
        struct block old = block.cell ? blocks_put(&blocks, address_of(place), block)
                                      : blocks_take(&blocks, address_of(place));
        differences += old.cell != model[place].cell || old.size != model[place].size;
        model[place] = block;
    }
    ck_assert_uint_eq(differences, 0);
    blocks_free(&blocks);
}
END_TEST

TEST_SUITE("blocks", table_agrees_with_a_plain_array)
