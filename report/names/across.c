/* across.c: gives a function the same name in two profiles. */
#include "report/names/names.h"

enum { AMBIGUOUS = INT32_MAX };

/* Returns the profile's functions by the ids of their symbols, with 0 for a symbol that it lacks. */
static id_list list_by_symbol(const struct profile *profile, struct intern *symbols)
{
    id_list functions = { 0 };
    uint8_t *uses = names_find_uses(profile);
    for (uint32_t id = 1; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        if (!uses[id] || !*function->linkage)
            continue;
        char *symbol = concat(function->linkage, " ", lbasename(function->file), NULL);
        uint32_t index = intern_add(symbols, symbol);
        free(symbol);
        array_extend(&functions, (size_t)index + 1);
        functions.items[index] = functions.items[index] ? AMBIGUOUS : id;
    }
    free(uses);
    return functions;
}

void names_share(struct profile *one, struct profile *other)
{
    struct intern symbols = { 0 };
    id_list ones = list_by_symbol(one, &symbols), others = list_by_symbol(other, &symbols);
    for (size_t i = 0; i < ones.count && i < others.count; i++) {
        if (!ones.items[i] || !others.items[i] || ones.items[i] == AMBIGUOUS || others.items[i] == AMBIGUOUS)
            continue;
        struct function *a = &one->functions.items[ones.items[i]],
                        *b = &other->functions.items[others.items[i]];
        if (strlen(a->name) > strlen(b->name))
            b->name = profile_string(other, a->name);
        else
            a->name = profile_string(one, b->name);
    }
    intern_free(&symbols);
    array_free(&ones);
    array_free(&others);
}
