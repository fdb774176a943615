/* roots.h: the memory outside the heap in which a process that has stopped may keep pointers. */
#pragma once

#include "collector/analyses/heap/blocks.h"
#include "collector/processes/process.h"

enum span_kind {
    SPAN_PLAIN,
    SPAN_LIBC,      /* It has malloc's own pointers, which aim at the end of the block before a free one. */
    SPAN_INHERITED, /* A fork's heap, of which only what has never been its own block counts. */
};

struct span {
    uint64_t start, end;
    enum span_kind kind;
};

typedef ARRAY(struct span) span_list;

struct roots {
    span_list spans;    /* They may overlap each other, and blocks. */
    span_list excluded; /* In order, and apart. */
    address_list words;
};

/* Returns false if the process's maps cannot be read. Either way, release with roots_free(). */
bool roots_find(struct roots *roots, struct process *process, pid_t tid, int memory_fd);
void roots_free(struct roots *roots);

/* Whether the module keeps its blocks where no scan looks: the loader, or an allocator. */
bool roots_hides_pointers(const char *path);
