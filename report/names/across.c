/* across.c: gives a function the same name in two profiles. */
#include "report/names/names.h"

enum { AMBIGUOUS = INT32_MAX };

struct pair {
    uint32_t functions[2]; /* By side. 0: it has none. */
};

struct pairing {
    struct intern symbols;
    ARRAY(struct pair) pairs; /* By the ids of `symbols`. */
};

static void add_side(struct pairing *pairing, int side, const struct profile *profile)
{
    uint8_t *uses = names_find_uses(profile);
    for (uint32_t id = 1; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        if (!uses[id] || !*function->linkage)
            continue;
        char *symbol = concat(function->linkage, " ", lbasename(function->file), NULL);
        uint32_t index = intern_add(&pairing->symbols, symbol);
        free(symbol);
        array_extend(&pairing->pairs, index + 1);
        uint32_t *known = &pairing->pairs.items[index].functions[side];
        *known = *known ? AMBIGUOUS : id;
    }
    free(uses);
}

void names_share(struct profile *one, struct profile *other)
{
    struct pairing pairing = { 0 };
    add_side(&pairing, 0, one);
    add_side(&pairing, 1, other);
    array_each(pair, &pairing.pairs) {
        const uint32_t *ids = pair->functions;
        if (!ids[0] || !ids[1] || ids[0] == AMBIGUOUS || ids[1] == AMBIGUOUS)
            continue;
        struct function *a = &one->functions.items[ids[0]], *b = &other->functions.items[ids[1]];
        if (strlen(a->name) > strlen(b->name))
            b->name = profile_string(other, a->name);
        else
            a->name = profile_string(one, b->name);
    }
    intern_free(&pairing.symbols);
    array_free(&pairing.pairs);
}
