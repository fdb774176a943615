/* distinct.c: makes a row of each function that the programmer wrote. */
#include "report/names/charge.h"
#include "report/names/names.h"

#include <inttypes.h>

/* One of the functions that share a name. */
struct member {
    uint32_t id;
    struct function *function;
    const struct module *module;
    const char *parameters;
    bool is_instance; /* Of a template. */
    bool is_called;   /* Not only inlined. */
    const char *path; /* With `address`, where it is from if it has no line. */
    uint64_t address;
    const char *label;
};

typedef ARRAY(struct member) member_list;

enum { LONG_PARAMETERS = 60 }; /* Past this many bytes, a file and a line are easier to read. */

enum detail { DETAIL_PARAMETERS, DETAIL_FILE, DETAIL_LINE, DETAIL_PATH, DETAIL_ADDRESS, DETAIL_COUNT };

static int by_name(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return COMPARE((uintptr_t)a->function->name, (uintptr_t)b->function->name);
}

/* With no line, the module tells where a function is from, and the address tells static ones apart. */
static int compare_places(const struct member *a, const struct member *b)
{
    const struct function *f = a->function, *g = b->function;
    int order = strcmp(f->file, g->file) ?: COMPARE(f->line, g->line);
    if (order || f->line)
        return order;
    return strcmp(a->path, b->path) ?: COMPARE(a->address, b->address);
}

static int by_place(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return compare_places(a, b) ?: strcmp(b->parameters, a->parameters) ?: COMPARE(a->id, b->id);
}

/* `later` sorts after `first`. An inlined copy of a static function comes without parameters. */
static bool is_copy(const struct member *first, const struct member *later)
{
    return compare_places(first, later) == 0 &&
           (first->parameters == later->parameters || !*later->parameters ||
            (later->is_instance && later->function->line));
}

/* Returns how many are left. */
static size_t merge_copies(struct member *members, size_t count, uint32_t *merged_into)
{
    qsort(members, count, sizeof *members, by_place);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (is_copy(&members[kept - 1], &members[i])) {
            merged_into[members[i].id] = members[kept - 1].id;
            members[kept - 1].function->origins |= members[i].function->origins & ORIGIN_WAITING;
            members[kept - 1].is_called |= members[i].is_called;
        } else {
            members[kept++] = members[i];
        }
    }
    return kept;
}

static const char *with_folder(const char *path)
{
    const char *start = lbasename(path);
    for (start -= start > path; start > path && start[-1] != '/';)
        start--;
    return start;
}

static const char *label_of(struct profile *profile, const struct member *member, enum detail detail)
{
    const struct function *function = member->function;
    const char *path = *function->file ? function->file : member->module->path;
    const char *place = detail < DETAIL_PATH ? lbasename(path) : path;
    if (detail == DETAIL_PARAMETERS)
        return member->parameters;
    if (detail == DETAIL_ADDRESS)
        return profile_format(profile, " (%s+0x%" PRIx64 ")", member->module->name, function->address);
    if (detail == DETAIL_FILE && function_is_script(profile, function))
        return profile_format(profile, " (%s)", with_folder(path));
    if (detail == DETAIL_FILE || !function->line)
        return profile_format(profile, " (%s)", place);
    return profile_format(profile, " (%s:%u)", place, function->line);
}

/* An interpreted function's name has its file already. */
static const char *stem_of(const struct profile *profile, const struct function *function)
{
    return function_is_script(profile, function) ? function->linkage : function->name;
}

static int by_label(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return COMPARE((uintptr_t)a->label, (uintptr_t)b->label);
}

/* The members have the same name so far. Parameters stay once they are added; a place gives way to a finer.
 */
static void tell_apart(struct profile *profile, struct member *members, size_t count, enum detail detail)
{
    for (size_t i = 0; i < count; i++)
        members[i].label = label_of(profile, &members[i], detail);
    qsort(members, count, sizeof *members, by_label);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && members[end].label == members[first].label;)
            end++;
        bool is_settled = end - first == 1 || detail + 1 == DETAIL_COUNT;
        if (end - first < count && (is_settled || detail == DETAIL_PARAMETERS))
            for (size_t i = first; i < end; i++)
                members[i].function->name =
                    profile_format(profile, "%s%s", stem_of(profile, members[i].function), members[i].label);
        if (!is_settled)
            tell_apart(profile, members + first, end - first, detail + 1);
    }
}

/* The user's `init` keeps its name whatever libc has, and libc's `read` whatever inlined wrapper shares it.
 */
static int claim(const struct member *member)
{
    uint8_t origins = member->function->origins;
    return !origins ? 2 : member->is_called && !(origins & ORIGIN_HEADER);
}

static int strongest_claim_first(const void *left, const void *right)
{
    return COMPARE(claim(right), claim(left));
}

static void name_apart(struct profile *profile, struct member *members, size_t count)
{
    qsort(members, count, sizeof *members, strongest_claim_first);
    struct function *owner = claim(&members[0]) > claim(&members[1]) ? members[0].function : NULL;
    const char *name = members[0].function->name;
    bool shows_parameters = true;
    for (const struct member *member = members; member < members + count; member++)
        if (*member->parameters ? member->function->line && strlen(member->parameters) > LONG_PARAMETERS
                                : owner != NULL)
            shows_parameters = false;
    tell_apart(profile, members, count, shows_parameters ? DETAIL_PARAMETERS : DETAIL_FILE);
    if (owner)
        owner->name = name;
}

/* Every program has these, and they mean the same in each. */
static bool is_commonplace(const char *name)
{
    return strcmp(name, "main") == 0 || strcmp(name, "_start") == 0 || strstr(name, "@plt");
}

static void sort_out(struct profile *profile, struct member *members, size_t count, bool raw,
                     uint32_t *merged_into)
{
    for (struct member *member = members; member < members + count; member++) {
        char *parameters = symbol_name_parameters(
            raw || function_is_script(profile, member->function) ? "" : member->function->linkage);
        member->parameters = profile_string(profile, parameters);
        member->is_instance =
            strstr(member->function->name, "<…>") && !strstr(member->function->name, "{lambda}");
        free(parameters);
        bool is_generated = member->module->file.kind == SYMBOL_JIT; /* Anew in each process. */
        member->path = is_generated ? "" : member->module->path;
        member->address = is_generated || member->is_instance ? 0 : member->function->address;
    }
    count = merge_copies(members, count, merged_into);
    if (count > 1 && !is_commonplace(members[0].function->name))
        name_apart(profile, members, count);
}

static void move_frames(struct profile *profile, const uint32_t *merged_into)
{
    array_each(id, &profile->chains) {
        struct frame frame = profile->frames.items[*id];
        if ((frame.function = merged_into[frame.function]))
            *id = profile_frame(profile, &frame);
    }
}

static void list_functions(struct profile *profile, member_list *members)
{
    uint8_t *uses = names_find_uses(profile);
    for (uint32_t id = MARKER_LIMIT + 1; id < profile->functions.count; id++) {
        struct function *function = &profile->functions.items[id];
        if (uses[id])
            array_push(members, (struct member){ .id = id,
                                                 .function = function,
                                                 .module = &profile->modules.items[function->module],
                                                 .is_called = uses[id] & USE_CALLED });
    }
    free(uses);
}

void distinct_functions(struct profile *profile, bool raw)
{
    member_list members = { 0 };
    list_functions(profile, &members);
    array_sort(&members, by_name);
    uint32_t *merged_into = xcalloc(profile->functions.count, sizeof *merged_into);
    for (size_t first = 0, end; first < members.count; first = end) {
        for (end = first + 1;
             end < members.count && by_name(&members.items[first], &members.items[end]) == 0;)
            end++;
        if (end - first > 1)
            sort_out(profile, members.items + first, end - first, raw, merged_into);
    }
    move_frames(profile, merged_into);
    free(merged_into);
    array_free(&members);
}
