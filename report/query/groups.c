#include "report/query/groups.h"

void groups_add(struct groups *groups, uint32_t group, uint32_t function, int64_t value)
{
    uint32_t *id = idmap_at(&groups->part_ids, group, function);
    if (!*id) {
        array_push(&groups->parts, (struct group_part){ group, function, 0 });
        *id = groups->parts.count;
    }
    groups->parts.items[*id - 1].value += value;
}

void groups_free(struct groups *groups)
{
    array_free(&groups->parts);
    idmap_free(&groups->part_ids);
}

struct group *groups_finish(struct groups *groups, size_t count)
{
    struct group *items = xcalloc(count, sizeof *items);
    array_each(part, &groups->parts) {
        struct group *group = &items[part->group];
        group->value += part->value;
        if (part->value > group->hottest_value) {
            group->hottest = part->function;
            group->hottest_value = part->value;
        }
    }
    groups_free(groups);
    return items;
}

const char *group_hottest_text(struct profile *profile, const struct group *group)
{
    const char *name = function_name(profile, group->hottest);
    if (!group->hottest || group->hottest_value > group->value)
        return name;
    return profile_format(profile, "%s (%.0f%%)", name,
                          100.0 * (double)group->hottest_value / (double)group->value);
}
