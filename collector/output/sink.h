/* sink.h: one profile that is being written. It gives the catalog's things their ids in that file, and
 * defines each there when it is first used, so a file opens alone whenever it was begun. */
#pragma once

#include "collector/process.h"
#include "common/format/writer.h"

typedef ARRAY(uint32_t) id_table;

/* What limits the file of a scope. */
struct sink_scope {
    uint64_t process; /* A serial. 0: the file is of the whole run. */
    uint32_t tid;     /* For time_thread. */
    int64_t time_ns;  /* The CPU time that was written. */
};

struct sink {
    struct profile_writer *writer;
    int fd;
    uint32_t modes;
    struct sink_scope scope;
    bool is_paused; /* The recording was, when this slice began. */

    id_table modules, locations, nodes, strings, functions; /* By the catalog's id. */
    id_table timers;
    id_table unnamed;     /* Locations. */
    struct idmap members; /* By serial. */
    uint32_t process_count, thread_count;

    struct record_slice slice;
    bool has_slice; /* It has been written. */
};

/* Those that are open. Each slice goes to all of them. */
extern struct sinks {
    struct sink **items;
    size_t count, capacity;
} sinks;

/* Takes over `fd`, and writes the first record. */
struct sink *sink_open(int fd, uint32_t modes);

/* Writes the names that have arrived, and makes all readable. */
bool sink_flush(struct sink *sink, struct error *err);

/* Takes it off the list, so that it gets no more slices or notes. */
void sink_withdraw(struct sink *sink);

/* Flushes it with an end, so that it is whole until more is written. */
void sink_seal(struct sink *sink);

/* Finishes the file and releases its lock. */
void sink_close(struct sink *sink);

uint32_t sink_node(struct sink *sink, uint32_t node);

/* These write the record if it is new to the file, or if `again`. */
uint32_t sink_process(struct sink *sink, const struct process *process, bool again);
uint32_t sink_thread(struct sink *sink, const struct thread *thread, bool again);

bool sink_has_thread(const struct sink *sink, const struct thread *thread);

/* Writes a record that belongs to the current slice. */
void sink_put_in_slice(struct sink *sink, const struct record *record);

/* The modes whose costs the file takes from this thread, in this slice. */
uint32_t sink_modes(const struct sink *sink, const struct thread *thread);

static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}
