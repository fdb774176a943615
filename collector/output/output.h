/* output.h: one profile that is being written. It gives the store's things their ids in that file, and
 * defines each there when it is first used, so a file opens alone whenever it was begun. */
#pragma once

#include "collector/store/records.h"
#include "common/base/idmap.h"
#include "common/format/writer.h"

typedef ARRAY(uint32_t) id_table;

/* What limits the file of a scope. */
struct output_scope {
    uint64_t process; /* A serial. 0: the file is of the whole run. */
    uint32_t tid;     /* For time_thread. */
};

struct output {
    struct profile_writer *writer;
    int fd;
    uint32_t modes;
    struct output_scope scope;
    bool is_paused; /* The recording was, when this slice began. */

    id_table modules, locations, nodes, strings, functions; /* By the store's id. */
    id_table labels, calls;
    id_table unnamed;     /* Locations. */
    id_table unanswered;  /* Calls. */
    struct idmap members; /* By serial. */
    uint32_t process_count, thread_count;

    struct record_slice slice;
    bool has_slice; /* It has been written. */
};

/* Those that are open. Each slice goes to all of them. */
extern ARRAY(struct output *) outputs;

/* Takes over `fd`, and writes the first record. */
struct output *output_open(int fd, uint32_t modes);

/* Writes the names that have arrived, and makes all readable. */
bool output_flush(struct output *output, struct error *err);

/* Takes it off the list, so that it gets no more slices or notes. */
void output_withdraw(struct output *output);

/* Flushes it with an end, so that it is whole until more is written. */
void output_seal(struct output *output);

/* Finishes the file and releases its lock. */
void output_close(struct output *output);

uint32_t output_node(struct output *output, uint32_t node);

/* These write the record if it is new to the file, or if `again`. */
uint32_t output_process(struct output *output, const struct process *process, bool again);
uint32_t output_thread(struct output *output, const struct thread *thread, bool again);

bool output_has_thread(const struct output *output, const struct thread *thread);

/* Writes a record that belongs to the current slice. */
void output_put_in_slice(struct output *output, const struct record *record);

/* The modes whose costs the file takes from this thread, in this slice. */
uint32_t output_modes(const struct output *output, const struct thread *thread);

/* 0 in a file without timers. */
uint32_t output_label(struct output *output, uint32_t label);

/* Writes one of the store's records, and all that are pending to the files that are open. */
void output_put(struct output *output, const struct pending *pending);
void outputs_put_pending(void);
