#include "collector/analyses/leaks/graph.h"

#include "common/base/sort.h"

#include <sys/param.h>

enum { STEP_BITS = 7, LONGEST_GAP = 16384 /* Between two starts in an area. */ };

static void add_block(struct graph *graph, const struct placed_block *block)
{
    uint64_t start = block->start, end = start + block->block.size;
    uint32_t id = graph->blocks.count;
    if (start < graph->blocks.items[id - 1].end || end < start || id == HOLDER_ROOT - 1)
        return;
    array_push(&graph->blocks, (struct graph_block){ start, end, 0, block->block.cell, HOLDER_NONE });
    if (!graph->areas.count || start - graph->areas.items[graph->areas.count - 1].last_start > LONGEST_GAP)
        array_push(&graph->areas, (struct area){ .start = start, .first_step = graph->steps.count });
    struct area *area = &graph->areas.items[graph->areas.count - 1];
    area->last_start = start;
    area->end = MAX(end, start + 1); /* A block of no bytes can be pointed to too. */
    for (uint64_t at; (at = area->start + ((graph->steps.count - area->first_step) << STEP_BITS)) <= start;)
        array_push(&graph->steps, at < start ? id - 1 : id);
}

void graph_build(struct graph *graph, const struct blocks *blocks)
{
    *graph = (struct graph){ 0 };
    array_push(&graph->blocks, (struct graph_block){ .holder = HOLDER_ROOT });
    address_list regions = blocks_regions(blocks);
    placed_blocks list = { 0 };
    array_each(start, &regions) {
        blocks_in_region(blocks, *start, &list);
        array_each(block, &list)
            add_block(graph, block);
    }
    array_push(&graph->blocks, (struct graph_block){ UINT64_MAX, UINT64_MAX, 0, 0, HOLDER_ROOT });
    graph->low = graph->areas.count ? graph->areas.items->start : 0;
    graph->extent = graph->areas.count ? graph->areas.items[graph->areas.count - 1].end - graph->low : 0;
    array_free(&list);
    array_free(&regions);
}

void graph_free(struct graph *graph)
{
    array_free(&graph->blocks);
    array_free(&graph->areas);
    array_free(&graph->steps);
    array_free(&graph->edges);
    array_free(&graph->pending);
}

uint32_t graph_next(const struct graph *graph, uint64_t address)
{
    const struct graph_block *first = graph->blocks.items + 1;
    return 1 + count_up_to(&first->end, graph->blocks.count - 2, sizeof *first, address);
}

static int compare_area(const void *address, const void *item)
{
    const struct area *area = item;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->end;
}

uint32_t graph_search(struct graph *graph, uint64_t address)
{
    const struct area *area = &graph->areas.items[graph->recent_area];
    if (compare_area(&address, area) &&
        !(area = bsearch(&address, graph->areas.items, graph->areas.count, sizeof *area, compare_area)))
        return 0;
    graph->recent_area = area - graph->areas.items;
    uint32_t id =
        graph->steps.items[area->first_step + ((MIN(address, area->last_start) - area->start) >> STEP_BITS)];
    while (graph->blocks.items[id + 1].start <= address)
        id++;
    return address < graph->blocks.items[id].end || address == graph->blocks.items[id].start ? id : 0;
}

static void claim(struct graph *graph, uint32_t id, uint32_t holder)
{
    graph->blocks.items[id].holder = holder;
    array_push(&graph->pending, id);
}

void graph_add_root(struct graph *graph, uint32_t id)
{
    if (!graph->blocks.items[id].holder)
        claim(graph, id, HOLDER_ROOT);
}

/* A lost block that held others comes to hang from this one, and they with it. */
static void spread(struct graph *graph, uint32_t holder)
{
    while (graph->pending.count) {
        const struct graph_block *from = &graph->blocks.items[graph->pending.items[--graph->pending.count]];
        for (uint64_t edge = from->first_edge; edge < from[1].first_edge; edge++) {
            uint32_t id = graph->edges.items[edge];
            if (!graph->blocks.items[id].holder)
                claim(graph, id, holder);
            else if (graph->blocks.items[id].holder == id)
                graph->blocks.items[id].holder = holder;
        }
    }
}

void graph_settle(struct graph *graph)
{
    struct graph_block *blocks = graph->blocks.items;
    spread(graph, HOLDER_ROOT);
    for (uint32_t id = 1; id < graph->blocks.count; id++)
        if (!blocks[id].holder) {
            claim(graph, id, id);
            spread(graph, id);
        }
    /* A holder's own holder came later, so from the end each has its last word already. */
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t id = graph->blocks.count; --id;)
            if (blocks[id].holder != HOLDER_ROOT)
                blocks[id].holder = blocks[blocks[id].holder].holder;
}
