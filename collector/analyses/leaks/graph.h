/* graph.h: a process's live blocks, which of them point to which, and so which are lost. */
#pragma once

#include "collector/analyses/heap/blocks.h"

enum { HOLDER_NONE = 0, HOLDER_ROOT = UINT32_MAX };

struct graph_block {
    uint64_t start, end;
    uint64_t first_edge; /* Its edges last until the next block's first. */
    uint32_t cell;
    uint32_t
        holder; /* HOLDER_ROOT if it is reachable. Otherwise the lost block that it hangs from, or itself. */
};

/* Blocks that lie close together. */
struct area {
    uint64_t start, last_start, end;
    size_t first_step;
};

struct graph {
    ARRAY(struct graph_block) blocks; /* By address, between two that are no blocks. */
    ARRAY(struct area) areas;
    ARRAY(uint32_t) steps; /* For each short stretch of each area: the last block to start at or before it. */
    uint64_t low, extent;
    size_t recent_area;
    ARRAY(uint32_t) edges, pending;
};

/* A block that lies inside another is left out, and so is never lost. */
void graph_build(struct graph *graph, const struct blocks *blocks);
void graph_free(struct graph *graph);

/* The first block that ends after the address. */
uint32_t graph_next(const struct graph *graph, uint64_t address);

uint32_t graph_search(struct graph *graph, uint64_t address);

/* The block that the address is in, or 0. */
static inline uint32_t graph_find(struct graph *graph, uint64_t address)
{
    return address - graph->low < graph->extent ? graph_search(graph, address) : 0;
}

void graph_add_root(struct graph *graph, uint32_t id);

/* Once all edges and roots are in. Gives each block its holder. */
void graph_settle(struct graph *graph);
