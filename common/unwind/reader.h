/* reader.h: reads memory that may not be there: the caller's own, another process's, a file or a copy. */
#pragma once

#include "common/unwind/arch.h"

#include <link.h>
#include <sys/types.h>

/* A window on the memory: `bytes` has the word at each of `count` addresses from `start`. */
struct reader {
    uintptr_t start, count;
    const uint8_t *bytes;
    /* Moves the window to the word at `address`, or as near as it can. */
    void (*move)(struct reader *reader, uintptr_t address);
};

static inline void reader_show(struct reader *reader, uintptr_t start, const void *bytes, ssize_t size)
{
    reader->start = start;
    reader->count = size < WORD ? 0 : size - (WORD - 1);
    reader->bytes = bytes;
}

static inline bool reader_has(const struct reader *reader, uintptr_t address)
{
    return address - reader->start < reader->count;
}

static inline bool reader_word(struct reader *reader, uintptr_t address, void *word)
{
    if (!reader_has(reader, address)) {
        reader->move(reader, address);
        if (!reader_has(reader, address))
            return false;
    }
    memcpy(word, reader->bytes + (address - reader->start), WORD);
    return true;
}

/* Of one word or more. */
static inline bool reader_copy(struct reader *reader, uintptr_t address, void *bytes, size_t size)
{
    for (size_t at = 0; at < size - WORD; at += WORD)
        if (!reader_word(reader, address + at, (char *)bytes + at))
            return false;
    return reader_word(reader, address + size - WORD, (char *)bytes + size - WORD);
}

/* Where the parts of a program or library are. */
struct segments {
    uintptr_t bias; /* An address less this is the file's. */
    const ElfW(Phdr) * headers;
    size_t count;
};

/* The last segment of this type that holds `address`, or NULL. */
static inline const ElfW(Phdr) *
    segment_find(const struct segments *segments, uint32_t type, uintptr_t address)
{
    for (const ElfW(Phdr) *header = segments->headers + segments->count; header-- > segments->headers;)
        if (header->p_type == type && address - segments->bias - header->p_vaddr < header->p_memsz)
            return header;
    return NULL;
}

/* The readable segment that has a part of the word at `address`, or NULL. libunwind reads the aligned word
 * around each byte that it wants. */
static inline const ElfW(Phdr) * segment_at(const struct segments *segments, uintptr_t address)
{
    const ElfW(Phdr) *header =
        segment_find(segments, PT_LOAD, address) ?: segment_find(segments, PT_LOAD, address + WORD - 1);
    return header && header->p_flags & PF_R ? header : NULL;
}

/* The address of the first segment of this type, or 0. */
static inline uintptr_t segment_start(const struct segments *segments, uint32_t type)
{
    for (const ElfW(Phdr) *header = segments->headers; header < segments->headers + segments->count; header++)
        if (header->p_type == type)
            return segments->bias + header->p_vaddr;
    return 0;
}

static inline uintptr_t segments_end(const struct segments *segments)
{
    for (const ElfW(Phdr) *header = segments->headers + segments->count; header-- > segments->headers;)
        if (header->p_type == PT_LOAD)
            return segments->bias + header->p_vaddr + header->p_memsz;
    return 0;
}

/* What a module's .eh_frame_hdr leaves out. See entries.h. */
struct supplement {
    const uint64_t *words;
    size_t size;
};

/* A module's code and tables, by their addresses in the process. */
struct image {
    struct reader reader;
    struct segments segments;
    struct supplement (*supplement)(void); /* Called only if it is needed. May be NULL. */
    uintptr_t registered;                  /* Not 0: it is no module, but has these tables. See entries.h. */
};

/* All that a walk sees of a process. */
struct address_space {
    struct reader stack;
    /* The module at `address`, or NULL. The result lasts until the next call. */
    struct image *(*find_image)(struct address_space *space, uintptr_t address);
};
