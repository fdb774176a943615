#include "common/unwind/rules.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 256, TABLES = 18 };

/* Each table is twice the last. A reader may still be in an old one, so those stay mapped, but empty. */
static struct rule_entry first_entries[FIRST_CAPACITY];
static struct rule_table tables[TABLES] = { { first_entries, FIRST_CAPACITY - 1 } };
static size_t keys;

_Atomic(const struct rule_table *) rules_table = tables;

static size_t table_bytes(const struct rule_table *table)
{
    return (table->mask + 1) * sizeof *table->entries;
}

static void put(const struct rule_table *table, uintptr_t pc, uint64_t rule)
{
    bool found;
    struct rule_entry *entry = rules_entry(*table, pc, &found);
    keys += !found;
    atomic_store_explicit(&entry->pc, pc, memory_order_release);
    atomic_store_explicit(&entry->rule, rule, memory_order_release);
}

static void clear(const struct rule_table *table)
{
    if (table != tables && syscall(SYS_madvise, table->entries, table_bytes(table), MADV_DONTNEED) == 0)
        return;
    for (size_t i = 0; i <= table->mask; i++)
        atomic_store_explicit(&table->entries[i].rule, 0, memory_order_relaxed);
}

static void grow(void)
{
    const struct rule_table *old = rules_table;
    struct rule_table *new = &tables[old - tables + 1];
    if (new == tables + TABLES)
        return;
    long memory = syscall(SYS_mmap, NULL, 2 * table_bytes(old), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);
    if (memory == -1)
        return;
    *new = (struct rule_table){ (struct rule_entry *)memory, 2 * old->mask + 1 };
    keys = 0;
    for (size_t i = 0; i <= old->mask; i++)
        if (old->entries[i].rule)
            put(new, old->entries[i].pc, old->entries[i].rule);
    rules_table = new;
    clear(old);
}

void rules_add(uintptr_t pc, union rule rule)
{
    /* Sparse, because each collision is a mispredicted branch in a walk. */
    if (keys > rules_table->mask / 3)
        grow();
    if (keys < rules_table->mask / 4 * 3)
        put(rules_table, pc, rule.bits);
}

void rules_forget_module(unsigned module)
{
    const struct rule_table *table = rules_table;
    for (struct rule_entry *entry = table->entries; entry <= table->entries + table->mask; entry++) {
        union rule rule = { .bits = atomic_load_explicit(&entry->rule, memory_order_relaxed) };
        if (rule.bits && rule.module == module)
            atomic_store_explicit(&entry->rule, 0, memory_order_relaxed);
    }
}
