/* schema.h: the fields of each record type, in the order stored. Encoding, decoding and validation all walk
 * this one table. */
#pragma once

#include "common/format/format.h"

#include <stdbool.h>

enum field_coding {
    FIELD_NONE,   /* Ends the list. */
    FIELD_NUMBER, /* As it is. */
    FIELD_DELTA,  /* The signed difference from this field in the previous record of the type. */
    FIELD_BACK,   /* How far an id lies before the record's own; 0 for none. */
    FIELD_FRESH,  /* 0 for one more than this field's largest value so far; otherwise the value plus one. */
    FIELD_OWN_ID, /* The id of a record that may be written again. */
    FIELD_BYTES,
    FIELD_FRAMES,
    FIELD_COSTS,
    FIELD_MOMENTS,
};

enum { SCHEMA_MAX_FIELDS = 18 };

struct field {
    enum field_coding coding;
    uint16_t offset;         /* In struct record. */
    enum record_type refers; /* Not 0: the value is an id of that type. */
    bool required;           /* That id may not be 0. */
    uint8_t bits;            /* Not 0: the value fits in this many bits. */
};

struct schema {
    const char *name;
    uint32_t max_count; /* Not 0: a file defines at most this many. */
    bool numbered;      /* Each record takes the next id. */
    struct field fields[SCHEMA_MAX_FIELDS + 1];
};

/* clang-format off */
#define FIELD(how, member, ...) { .coding = FIELD_##how, .offset = offsetof(struct record, member), __VA_ARGS__ }
#define NUMBER(member) FIELD(NUMBER, member)
#define SMALL(member) FIELD(NUMBER, member, .bits = 32)
#define AMOUNT(member) FIELD(NUMBER, member, .bits = 62)
#define TIME(member) FIELD(DELTA, member, .bits = 62)
#define MICROS(member) FIELD(NUMBER, member, .bits = 50)
#define BYTES(member) FIELD(BYTES, member)
#define ID(how, member, type) FIELD(how, member, .refers = RECORD_##type)
#define REQUIRED_ID(how, member, type) FIELD(how, member, .refers = RECORD_##type, .required = true)

enum { MANY = 1 << 26, SOME = 1 << 24 };

/* Here, so that the compiler can turn a row into code. */
static const struct schema schemas[RECORD_TYPE_COUNT] = {
    [RECORD_RECORDING] = { "recording", 1, true, {
        NUMBER(recording.start_unix_ns), AMOUNT(recording.begin_ns), SMALL(recording.modes),
        SMALL(recording.rate_hz), AMOUNT(recording.sample_bytes), SMALL(recording.rank),
        BYTES(recording.host), BYTES(recording.session) } },
    [RECORD_PROCESS] = { "process", SOME, false, {
        FIELD(OWN_ID, process.id), ID(NUMBER, process.parent, PROCESS), FIELD(DELTA, process.pid, .bits = 32),
        TIME(process.start_ns), TIME(process.end_ns), SMALL(process.ending), SMALL(process.status),
        AMOUNT(process.user_ns), AMOUNT(process.system_ns), AMOUNT(process.peak_resident_bytes),
        BYTES(process.name), BYTES(process.arguments), AMOUNT(process.threads), AMOUNT(process.ready_ns),
        SMALL(process.cpus), SMALL(process.cpu_limit), AMOUNT(process.throttled_ns), SMALL(process.rank) } },
    [RECORD_THREAD] = { "thread", SOME, false, {
        FIELD(OWN_ID, thread.id), REQUIRED_ID(DELTA, thread.process, PROCESS),
        FIELD(DELTA, thread.tid, .bits = 32), SMALL(thread.flags), TIME(thread.start_ns),
        TIME(thread.end_ns), BYTES(thread.name) } },
    [RECORD_MODULE] = { "module", SOME, true, {
        SMALL(module.kind), NUMBER(module.file_size), NUMBER(module.modified_ns), BYTES(module.path),
        BYTES(module.build_id) } },
    [RECORD_LOCATION] = { "location", SOME, true, {
        ID(NUMBER, location.module, MODULE), FIELD(DELTA, location.address) } },
    [RECORD_NODE] = { "stack", MANY, true, {
        ID(BACK, node.parent, NODE), REQUIRED_ID(FRESH, node.location, LOCATION) } },
    [RECORD_STRING] = { "string", SOME, true, {
        BYTES(string.text) } },
    [RECORD_FUNCTION] = { "function", SOME, true, {
        ID(NUMBER, function.module, MODULE), ID(FRESH, function.name, STRING), ID(NUMBER, function.file, STRING),
        SMALL(function.line), NUMBER(function.address) } },
    [RECORD_NAME] = { "name", 0, false, {
        REQUIRED_ID(DELTA, name.location, LOCATION), SMALL(name.quality), FIELD(FRAMES, name), SMALL(name.wrappers) } },
    [RECORD_SLICE] = { "slice", SOME, true, {
        TIME(slice.start_ns), TIME(slice.end_ns), FIELD(NUMBER, slice.resolution_ns, .bits = 40) } },
    [RECORD_COSTS] = { "costs", 0, false, {
        ID(DELTA, costs.thread, THREAD), ID(NUMBER, costs.timer, TIMER), SMALL(costs.space), SMALL(costs.column),
        FIELD(COSTS, costs), FIELD(MOMENTS, costs) } },
    [RECORD_PEAK] = { "peak", 0, false, {
        REQUIRED_ID(DELTA, peak.process, PROCESS), SMALL(peak.kind), TIME(peak.time_ns), AMOUNT(peak.bytes),
        AMOUNT(peak.tree_bytes) } },
    [RECORD_MEMORY] = { "memory", 0, false, {
        REQUIRED_ID(DELTA, memory.process, PROCESS), AMOUNT(memory.resident_bytes), AMOUNT(memory.heap_bytes),
        AMOUNT(memory.mapped_bytes), AMOUNT(memory.pool_bytes) } },
    [RECORD_TIMER] = { "timer", SOME, true, {
        ID(NUMBER, timer.parent, TIMER), BYTES(timer.name) } },
    [RECORD_TIMER_TOTAL] = { "timer total", 0, false, {
        ID(DELTA, timer_total.thread, THREAD), ID(NUMBER, timer_total.timer, TIMER), AMOUNT(timer_total.calls),
        AMOUNT(timer_total.inclusive_ns), AMOUNT(timer_total.self_ns), AMOUNT(timer_total.resident_bytes) } },
    [RECORD_MONITOR] = { "monitor", 0, false, {
        BYTES(monitor.name), BYTES(monitor.result) } },
    [RECORD_NOTE] = { "note", 0, false, {
        SMALL(note.kind), ID(NUMBER, note.process, PROCESS), AMOUNT(note.count), BYTES(note.text) } },
    [RECORD_END] = { "end", 0, false, {
        AMOUNT(end.time_ns) } },
    [RECORD_WAIT] = { "wait", 0, false, {
        REQUIRED_ID(NUMBER, wait.thread, THREAD), ID(NUMBER, wait.timer, TIMER), REQUIRED_ID(NUMBER, wait.node, NODE),
        SMALL(wait.flags), SMALL(wait.kind), NUMBER(wait.number), ID(NUMBER, wait.variable, LOCATION),
        BYTES(wait.path), SMALL(wait.ender), ID(NUMBER, wait.ender_node, NODE),
        FIELD(DELTA, wait.start_us, .bits = 50), MICROS(wait.length_us), SMALL(wait.others), MICROS(wait.others_us),
        MICROS(wait.others_span_us) } },
    [RECORD_STATES] = { "states", 0, false, {
        REQUIRED_ID(DELTA, states.thread, THREAD), MICROS(states.running_us), MICROS(states.ready_us) } },
    [RECORD_LEAK] = { "leak", 0, false, {
        REQUIRED_ID(DELTA, leak.thread, THREAD), ID(NUMBER, leak.timer, TIMER), ID(NUMBER, leak.node, NODE),
        ID(NUMBER, leak.holder, NODE), AMOUNT(leak.bytes), AMOUNT(leak.blocks) } },
    [RECORD_TAIL_CALL] = { "tail call", 0, false, {
        REQUIRED_ID(DELTA, tail_call.caller, LOCATION), ID(NUMBER, tail_call.callee, LOCATION),
        FIELD(NUMBER, tail_call.step, .bits = 4), REQUIRED_ID(DELTA, tail_call.jump, LOCATION),
        SMALL(tail_call.is_exact) } },
    [RECORD_CHOICE] = { "choice", 0, false, {
        REQUIRED_ID(DELTA, name.location, LOCATION), SMALL(name.quality), FIELD(FRAMES, name), SMALL(name.wrappers),
        REQUIRED_ID(NUMBER, name.caller, LOCATION) } },
};
/* clang-format on */
