/* numbering.h: gives the entries that an export uses consecutive numbers, so that it writes no others. */
#pragma once

#include "report/query/stacks.h"

/* A zeroed numbering is empty. */
struct numbering {
    id_list ids;     /* By number. */
    id_list numbers; /* By id, plus one. */
};

/* Counts from 0, in order of first use. */
static inline uint32_t number_of(struct numbering *numbering, uint32_t id)
{
    array_extend(&numbering->numbers, (size_t)id + 1);
    if (!numbering->numbers.items[id]) {
        array_push(&numbering->ids, id);
        numbering->numbers.items[id] = numbering->ids.count;
    }
    return numbering->numbers.items[id] - 1;
}

static inline void numbering_free(struct numbering *numbering)
{
    array_free(&numbering->ids);
    array_free(&numbering->numbers);
}
