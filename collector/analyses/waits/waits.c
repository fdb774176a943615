/* waits.c: writes the single waits, in bounded room. A slice's longest are written as they are. The others
 * are merged with those that are like them and about as long, into the longest, a count and a sum. */
#include "collector/analyses/waits/wakes.h"
#include "collector/events/stage.h"
#include "collector/outside/target.h"
#include "collector/store/cells.h"
#include "collector/store/records.h"

#include <sys/param.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    /* For all processes together. A record takes about 10 bytes of the file. */
    SINGLES_A_SECOND = 200,
    MERGED_A_SECOND = 150,
    MOST_DETAILED =
        4096, /* Past so many merged ones in a process, a new one's object and ender are dropped. */
};

#define LEAST_SINGLE_NS (2 * MILLISECOND)
#define LONGEST_HELD_NS (8 * SECOND) /* Where threads come and go, there would never be room. */

struct merged {
    struct one_wait longest; /* Owns its path. */
    uint64_t count, sum_ns, since_ns;
};

struct waits {
    ARRAY(struct one_wait) long_ones; /* Of this slice. They own their paths. */
    ARRAY(struct merged) merged;
    struct idmap places; /* In that list, plus one. */
    uint64_t written_ns; /* When it was last emptied. */
    wake_list wakes;
};

extern const struct stage waits_analysis;
STAGE_STATE(waits_analysis, process, struct waits, waits_of)

static size_t long_count, merged_count; /* In all processes. */

static struct one_wait own_copy(const struct one_wait *wait)
{
    struct one_wait copy = *wait;
    copy.awaited.path = wait->awaited.path ? xstrdup(wait->awaited.path) : NULL;
    return copy;
}

static uint64_t likeness(const struct one_wait *wait)
{
    const uint64_t traits[] = { wait->flags,          wait->awaited.kind,
                                wait->awaited.number, wait->ender,
                                wait->ender_stack,    __builtin_clzll(wait->length_ns / wait->count | 1) };
    const char *path = wait->awaited.path ?: "";
    return XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(traits, sizeof traits));
}

static void merge(struct waits *waits, const struct one_wait *given)
{
    struct one_wait wait = *given;
    if (waits->merged.count >= MOST_DETAILED && !idmap_get(&waits->places, wait.cell, likeness(&wait))) {
        wait.awaited = (struct awaited){ .kind = wait.awaited.kind, .number = UINT64_MAX };
        wait.ender = 0;
    }
    uint32_t *place = idmap_at(&waits->places, wait.cell, likeness(&wait));
    if (!*place) {
        array_push(&waits->merged, (struct merged){ .longest = own_copy(&wait), .since_ns = wait.start_ns });
        waits->merged.items[waits->merged.count - 1].longest.length_ns = 0;
        *place = waits->merged.count;
        merged_count++;
    }
    struct merged *merged = &waits->merged.items[*place - 1];
    merged->count += wait.count;
    merged->sum_ns += wait.length_ns;
    merged->since_ns = MIN(merged->since_ns, wait.start_ns);
    if (wait.length_ns / wait.count > merged->longest.length_ns) {
        merged->longest.start_ns = wait.start_ns;
        merged->longest.length_ns = wait.length_ns / wait.count;
    }
}

static void on_wait(const struct one_wait *wait)
{
    struct waits *waits = waits_of(cells.items[wait->cell].thread->process);
    bool is_long = wait->length_ns >= (wait->flags & WAIT_TIMED ? LEAST_SINGLE_NS : LEAST_SINGLE_NS / 2);
    if (wait->count == 1 && (is_long || wait->flags & WAIT_UNFINISHED)) {
        array_push(&waits->long_ones, own_copy(wait));
        long_count++;
    } else {
        merge(waits, wait);
    }
}

static void on_lock(const struct lock_event *event)
{
    if (event->kind == LOCK_WAKE)
        array_push(
            &waits_of(event->thread->process)->wakes,
            (struct wake){ event->address, event->time_ns, event->size, event->thread->tid, event->stack });
}

static uint64_t micros(uint64_t ns)
{
    return recording_clamp(ns + 500) / 1000;
}

/* Takes over the path. */
static void write_merged(const struct merged *merged, uint64_t now_ns)
{
    const struct one_wait *wait = &merged->longest;
    const struct cell *cell = &cells.items[wait->cell];
    uint32_t variable = awaited_is_futex(wait->awaited.kind)
                            ? target_variable(cell->thread->process->target, wait->awaited.number)
                            : 0;
    struct record_wait record = { .timer = cell->label,
                                  .node = cell->node,
                                  .flags = wait->flags,
                                  .kind = wait->awaited.kind,
                                  .number = variable ? 0 : wait->awaited.number,
                                  .variable = variable,
                                  .path = text_bytes(wait->awaited.path ?: ""),
                                  .ender = wait->ender,
                                  .ender_node = wait->ender_stack,
                                  .start_us = micros(wait->start_ns),
                                  .length_us = micros(wait->length_ns),
                                  .others = MIN(merged->count - 1, UINT32_MAX) };
    if (record.others) {
        record.others_us = micros(merged->sum_ns - wait->length_ns);
        record.others_span_us = micros(now_ns - merged->since_ns);
    }
    record_add((struct pending){ { RECORD_WAIT, .wait = record },
                                 .thread = cell->thread,
                                 .modes = wait->flags & WAIT_TIMED ? MODE_LOCKS : MODES_WAITS,
                                 .owned = (void *)wait->awaited.path });
}

static int longest_first(const void *left, const void *right)
{
    return COMPARE(((const struct one_wait *)right)->length_ns, ((const struct one_wait *)left)->length_ns);
}

/* A process has its share of the room, by how many it has of those that were there before the first was
 * written. */
static size_t room_for_singles(const struct waits *waits, uint64_t end_ns)
{
    static uint64_t counted_at_ns;
    static size_t all;
    if (counted_at_ns != end_ns)
        all = long_count;
    counted_at_ns = end_ns;
    double room = (double)(end_ns - recording.slice_start_ns) / SECOND * SINGLES_A_SECOND;
    return 1 + (size_t)(room * (double)waits->long_ones.count / (double)MAX(all, waits->long_ones.count));
}

static void write_long_ones(struct waits *waits, uint64_t end_ns)
{
    size_t room = room_for_singles(waits, end_ns);
    array_sort(&waits->long_ones, longest_first);
    wakes_sort(&waits->wakes);
    array_each(wait, &waits->long_ones) {
        bool is_unfinished = wait->flags & WAIT_UNFINISHED;
        if (!is_unfinished)
            wakes_find_ender(&waits->wakes, wait);
        if (is_unfinished || (room && wait->length_ns >= LEAST_SINGLE_NS)) {
            write_merged(&(struct merged){ .longest = *wait, .count = 1 }, end_ns);
            room -= !is_unfinished;
        } else {
            merge(waits, wait);
            free((char *)wait->awaited.path);
        }
    }
    long_count -= waits->long_ones.count;
    waits->long_ones.count = 0;
}

static void end_slice(struct process *process, const struct slice *slice)
{
    struct waits *waits = waits_of_if_any(process);
    if (!waits)
        return;
    if (waits->long_ones.count)
        write_long_ones(waits, slice->end_ns);
    array_filter(wake, &waits->wakes, wake->time_ns + 2 * LONGEST_WAKING_NS > slice->end_ns);
    bool has_room =
        slice->end_ns - waits->written_ns >= MIN(merged_count * SECOND / MERGED_A_SECOND, LONGEST_HELD_NS);
    if (!has_room && !slice->is_whole && !process->is_ended && process->modes & MODES_WAITS &&
        !process->scope_modes)
        return;
    array_each(merged, &waits->merged)
        write_merged(merged, slice->end_ns);
    merged_count -= waits->merged.count;
    waits->merged.count = 0;
    waits->written_ns = slice->end_ns;
    idmap_free(&waits->places);
}

static void keep_wait(const struct one_wait *wait)
{
    cell_keep(wait->cell);
    stack_keep(wait->ender_stack);
}

static void keep(struct process *process)
{
    struct waits *waits = waits_of_if_any(process);
    if (!waits)
        return;
    array_each(wait, &waits->long_ones)
        keep_wait(wait);
    array_each(merged, &waits->merged)
        keep_wait(&merged->longest);
    array_each(wake, &waits->wakes)
        stack_keep(wake->stack);
}

static void free_process(struct process *process)
{
    struct waits *waits = waits_of_if_any(process);
    if (!waits)
        return;
    array_free(&waits->long_ones);
    array_free(&waits->merged);
    array_free(&waits->wakes);
    idmap_free(&waits->places);
}

const struct stage waits_analysis = {
    .on_wait = on_wait,
    .on_lock = on_lock,
    .end_slice = end_slice,
    .keep = keep,
    .free_process = free_process,
};
