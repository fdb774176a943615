/* wire.h: what passes between the collector and a monitor's process. */
#pragma once

#include "collector/events/ringprof_monitor.h"

#include <stdatomic.h>
#include <stdbool.h>

/* These go on from enum ringprof_event_kind. Each thing is defined before its first use. */
enum wire_kind {
    WIRE_CONTEXT = 128, /* For the events that follow. id: timer; words: pid, tid, time. */
    WIRE_NODE,          /* words: parent, module, address. */
    WIRE_MODULE, /* words: bytes, size of the build id, enum symbol_kind. Then the build id and path. */
    WIRE_TIMER,  /* words: bytes. Then the name. */
    WIRE_LINE, /* Of interpreted code. id: module; words: bytes, address, line. Then the name and the file. */
};

/* For an event, id is the stack and the words are address, size and weight. Bytes follow in whole records. */
struct wire_record {
    uint32_t kind, id;
    uint64_t words[3];
};

enum { WIRE_CHUNK_RECORDS = 512, WIRE_RING_RECORDS = 32768 };

enum host_stage {
    STAGE_LOADING,
    STAGE_INITIALIZING,
    STAGE_FILTERING,
    STAGE_WAITING, /* For events. */
    STAGE_NAMING,
    STAGE_POST_PROCESSING,
    STAGE_DONE,
    STAGE_INCOMPLETE, /* It lacks the function that `problem` names. */
    STAGE_UNLOADABLE, /* `problem` says why. */
    STAGE_COUNT,
};

/* In shared memory. The monitor's code could write anything here. */
struct wire {
    _Atomic uint32_t stage; /* A futex while it loads. */
    _Atomic uint64_t events;
    char problem[512];

    /* Counts of records. Each side sleeps on the other's. */
    _Alignas(128) _Atomic uint32_t head;
    _Atomic bool is_ended, collector_waits;
    _Alignas(128) _Atomic uint32_t tail;
    _Alignas(128) struct wire_record ring[WIRE_RING_RECORDS];
};

enum { WIRE_RESULT_FD = 3 };

/* The monitor's process, with that descriptor open. */
void host_run(const char *object, struct wire *wire) __attribute__((noreturn));
