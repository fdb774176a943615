#include "common/unwind/entries.h"

/* Parts of an encoding. */
enum { ABSOLUTE = 0x00, SIZE = 0x07, SIGNED = 0x08, FORM = 0x0f, FROM_HERE = 0x10, UNKNOWN = 0xff };

/* By aligned words, so that no read passes the table's last page. */
static uint64_t take(struct entry_scan *scan, unsigned size)
{
    uint64_t value = 0, word = 0;
    for (unsigned i = 0; i < size; i++, scan->at++) {
        scan->failed |= scan->at >= scan->end || !reader_word(scan->reader, scan->at & -WORD, &word);
        value |= (word >> scan->at % WORD * 8 & 0xff) << 8 * i;
    }
    return scan->failed ? 0 : value;
}

static void skip_leb(struct entry_scan *scan)
{
    while (take(scan, 1) & 0x80)
        ;
}

/* No toolchain writes an address as a LEB128. */
static uint64_t take_encoded(struct entry_scan *scan, uint8_t encoding)
{
    static const uint8_t sizes[SIZE + 1] = { 8, 0, 2, 4, 8 };
    unsigned size = sizes[encoding & SIZE], unused = (64 - 8 * size) % 64;
    scan->failed |= !size;
    uint64_t value = take(scan, size);
    return encoding & SIGNED ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

/* Splits off what follows the next length. `id_size` is that of its first field. */
static struct entry_scan take_record(struct entry_scan *scan, unsigned *id_size)
{
    uint64_t length = take(scan, 4);
    *id_size = length == UINT32_MAX ? 8 : 4;
    length = length == UINT32_MAX ? take(scan, 8) : length;
    scan->failed |= !length || length > scan->end - scan->at;
    struct entry_scan record = { scan->reader, scan->at, scan->at + length, .failed = scan->failed };
    scan->at += length;
    return record;
}

static uint8_t read_encoding(struct entry_scan scan)
{
    unsigned id_size;
    struct entry_scan in = take_record(&scan, &id_size);
    if (take(&in, id_size) != 0)
        return UNKNOWN;
    uint64_t version = take(&in, 1), letter;
    struct entry_scan letters = in;
    while (take(&in, 1))
        ;
    if (take(&letters, 1) != 'z')
        return in.failed ? UNKNOWN : ABSOLUTE;
    skip_leb(&in); /* The two factors, the return address's register, and the size of what follows. */
    skip_leb(&in);
    version == 1 ? (void)take(&in, 1) : skip_leb(&in);
    skip_leb(&in);
    while ((letter = take(&letters, 1)) && letter != 'R')
        if (letter == 'P')
            take_encoded(&in, take(&in, 1));
        else if (letter == 'L')
            take(&in, 1);
    uint8_t encoding = letter ? take(&in, 1) : ABSOLUTE;
    return in.failed ? UNKNOWN : encoding;
}

bool entries_next(struct entry_scan *scan, struct table_entry *entry)
{
    for (;;) {
        unsigned id_size;
        entry->place = scan->at;
        struct entry_scan in = take_record(scan, &id_size);
        uintptr_t id_place = in.at, distance = take(&in, id_size);
        if (in.failed)
            return false;
        if (!distance)
            continue;
        uintptr_t common = id_place - (id_size == 4 ? (uintptr_t)(int32_t)distance : distance);
        if (common != scan->common)
            scan->encoding = read_encoding((struct entry_scan){ scan->reader, common, .end = scan->end });
        scan->common = common;
        uintptr_t base = scan->encoding & FROM_HERE ? in.at : 0, start = take_encoded(&in, scan->encoding);
        entry->start = base + start;
        entry->end = entry->start + take_encoded(&in, scan->encoding);
        if (!in.failed && !(scan->encoding & ~(FORM | FROM_HERE)) && start && entry->start < entry->end)
            return true;
    }
}

static size_t count_of(struct supplement supplement)
{
    size_t count = supplement.size >= 2 * WORD ? *supplement.words : 0;
    return count && count <= (supplement.size - 2 * WORD) / sizeof(struct table_entry) ? count : 0;
}

bool supplement_read(struct supplement supplement, uintptr_t address, void *word)
{
    size_t count = count_of(supplement), copy = WORD + count * sizeof(struct table_entry);
    if (!count || address - SUPPLEMENT_BASE > supplement.size - WORD - copy)
        return false;
    memcpy(word, (const char *)supplement.words + copy + (address - SUPPLEMENT_BASE), WORD);
    return true;
}

bool supplement_find(struct supplement supplement, uintptr_t address, struct table_entry *entry)
{
    size_t count = count_of(supplement);
    if (!count)
        return false;
    const struct table_entry *found = (const struct table_entry *)(supplement.words + 1);
    for (; count > 1; count -= count / 2)
        if (found[count / 2].start <= address)
            found += count / 2;
    *entry = *found;
    return address >= entry->start && address < entry->end;
}

bool registered_find(struct reader *memory, uintptr_t root, uintptr_t address, struct table_entry *entry)
{
    enum { DEEPEST = 128 };
    uintptr_t at;
    struct registered node;
    if (!reader_word(memory, root, &at))
        return false;
    for (int depth = 0; at && depth < DEEPEST && reader_copy(memory, at, &node, sizeof node); depth++) {
        *entry = node.entry;
        if (address >= entry->start && address < entry->end)
            return true;
        at = (uintptr_t)(address < entry->start ? node.below : node.above);
    }
    return false;
}
