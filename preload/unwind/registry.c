/* registry.c: the tree is a treap, since a program may have many thousands of tables, in any order. */
#include "preload/unwind/registry.h"

#include "common/unwind/entries.h"
#include "preload/unwind/lock.h"
#include "preload/unwind/memory.h"

enum { BATCH_BYTES = 64 << 10 };

struct registered *unwind_registered;

/* Nodes are never unmapped, for those who search with no lock. */
static struct registered *unused, *fresh, *fresh_end;
static bool has_rules;

bool registry_covers(uintptr_t address)
{
    if (!__atomic_load_n(&unwind_registered, __ATOMIC_RELAXED))
        return false;
    struct reader memory = { .move = memory_move };
    memory_show(&memory, PAGE, INTPTR_MAX);
    return registered_find(&memory, (uintptr_t)&unwind_registered, address, &(struct table_entry){ 0 });
}

struct image *registry_image(void)
{
    static struct image image;
    image = registered_image(memory_move, (uintptr_t)&unwind_registered);
    return &image;
}

union rule registry_rule(uintptr_t pc)
{
    if (!registry_covers(pc - 1))
        return (union rule){ .kind = RULE_NO_TABLE };
    union rule rule = tables_rule(registry_image(), pc);
    rules_add(pc, rule);
    has_rules = true;
    return rule;
}

static uint64_t rank_of(const struct registered *node)
{
    uint64_t hash = node->entry.start * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xff51afd7ed558ccd;
}

static void take_out(uintptr_t start)
{
    struct registered **link = &unwind_registered, *node;
    while ((node = *link) && node->entry.start != start)
        link = start < node->entry.start ? &node->below : &node->above;
    if (!node)
        return;
    struct registered *below = node->below, *above = node->above;
    while (below && above)
        if (rank_of(below) > rank_of(above)) {
            *link = below;
            below = *(link = &below->above);
        } else {
            *link = above;
            above = *(link = &above->below);
        }
    *link = below ?: above;
    node->below = unused;
    unused = node;
    if (has_rules)
        rules_forget_module(0);
    has_rules = false;
}

static struct registered *make_node(void)
{
    struct registered *node = unused;
    if (node) {
        unused = node->below;
        return node;
    }
    if (fresh == fresh_end) {
        fresh = pages_map(BATCH_BYTES);
        fresh_end = fresh ? fresh + BATCH_BYTES / sizeof *fresh : NULL;
    }
    return fresh ? fresh++ : NULL;
}

static void put_in(struct table_entry entry)
{
    struct registered *node = make_node(), **link = &unwind_registered;
    if (!node)
        return;
    node->entry = entry;
    while (*link && rank_of(*link) > rank_of(node))
        link = entry.start < (*link)->entry.start ? &(*link)->below : &(*link)->above;
    struct registered **below = &node->below, **above = &node->above;
    for (struct registered *rest = *link; rest;)
        if (rest->entry.start < entry.start) {
            *below = rest;
            rest = *(below = &rest->above);
        } else {
            *above = rest;
            rest = *(above = &rest->below);
        }
    *below = *above = NULL;
    __atomic_store_n(link, node, __ATOMIC_RELEASE);
}

static void change_table(struct reader *memory, uintptr_t table, bool adds)
{
    struct entry_scan scan = { memory, table, .end = UINTPTR_MAX };
    for (struct table_entry entry; entries_next(&scan, &entry);) {
        take_out(entry.start);
        if (adds)
            put_in(entry);
    }
}

struct change {
    uintptr_t tables;
    enum unwind_change kind;
};

/* libgcc's functions call each other, and so each change is heard of several times. One word, because it is
 * read with no lock. */
static _Atomic uintptr_t latest;

static uintptr_t key_of(struct change change)
{
    return change.tables << 2 | change.kind;
}

static void apply(void *argument)
{
    enum { MOST_LISTS = 64 };
    static uintptr_t lists[MOST_LISTS]; /* A withdrawal does not say which it is. */
    struct change change = *(struct change *)argument;
    latest = key_of(change);
    bool adds = change.kind != UNWIND_WITHDRAW, is_list = change.kind == UNWIND_ADD_LIST;
    for (uintptr_t *list = lists; list < lists + MOST_LISTS && change.kind != UNWIND_ADD_TABLE; list++)
        if (*list == (adds ? 0 : change.tables)) {
            *list = adds ? change.tables : 0;
            is_list = true;
            break;
        }
    struct reader memory = { .move = memory_move };
    if (!is_list)
        change_table(&memory, change.tables, adds);
    for (uintptr_t at = change.tables, table; is_list && reader_word(&memory, at, &table) && table;
         at += WORD)
        change_table(&memory, table, adds);
}

void unwind_change_tables(const void *tables, enum unwind_change kind)
{
    struct change change = { (uintptr_t)tables, kind };
    if (tables && latest != key_of(change))
        unwind_lock_run(UNWIND_WAIT, apply, &change);
}
