/* profile.h: one or more .rprof files in memory, merged, before any filter. stacks.h gives what views show.
 *
 * An id is an index into the array of its kind. Entry 0 of those arrays is a blank that stands for "none", so
 * any id may be looked up without a check; loops start at 1. Times count from each recording's own start.
 *
 * Strings are never NULL, last as long as the profile, and are interned: equal text is an equal pointer.
 * Unless a field says "raw" they are clean (see text_clean()): valid UTF-8 with no control characters. */
#pragma once

#include "common/base/error.h"
#include "common/base/intern.h"
#include "common/format/format.h"
#include "report/model/tree.h"
#include "symbolize/symbolize.h"

#include <sys/param.h>

typedef ARRAY(uint32_t) id_list;
typedef ARRAY(const char *) word_list;

enum recording_state { RECORDING_FINISHED, RECORDING_RUNNING, RECORDING_CUT };

/* Reasons why blocks that seem live may have been freed. */
struct unseen_frees {
    bool paused, lost_events;
    bool partial; /* Some of its life is in a rotated file that was not given. */
};

/* What a process did that the costs lack. */
struct losses {
    uint64_t samples, events;
    uint64_t unseen_ns;   /* CPU time of programs that it ran and that were not profiled. */
    uint32_t blind_modes; /* Those that saw only a part of it, or nothing. */
    const char *why_blind;
};

/* One file. */
struct recording {
    const char *path, *host;
    enum recording_state state;
    uint64_t start_unix_ns, begin_ns, end_ns;
    uint32_t modes, rate_hz;
    uint64_t sample_bytes;    /* Not 0: heap figures are estimates. */
    int64_t rank;             /* -1: none. */
    uint32_t program;         /* The process that the user started. */
    uint32_t series;          /* The rotated files of one recording share this: the id of their earliest. */
    uint32_t previous;        /* The file before it in its series, or 0. */
    uint64_t covered_from_ns; /* Since when its series has had no gap. */
    uint64_t paused_ns;
    struct unseen_frees unseen_frees;
};

struct peak {
    uint64_t time_ns, bytes, tree_bytes;
    uint32_t serial; /* The cost_run.peak of its costs. */
    uint32_t latest; /* That of the peak that was read last, which may be a lower one. */
};

struct process {
    const char *name;
    const char *arguments; /* Joined with spaces. Empty unless they were recorded. */
    uint32_t recording;    /* The latest file that it is in. */
    uint32_t parent, pid;
    int64_t rank; /* -1: none. */
    enum ending ending;
    uint32_t status;
    uint64_t start_ns, end_ns, user_ns, system_ns, peak_resident_bytes;
    uint64_t threads;  /* All that it started, with or without a cost. 0: not known. */
    uint64_t ready_ns; /* How long they waited for a CPU, if `knows_ready`. */
    bool knows_ready;
    uint32_t cpus, cpu_limit; /* As in its record. */
    uint64_t throttled_ns;
    struct losses losses; /* Entry 0 has those of no particular process. */
    struct peak peaks[PEAK_KINDS];
    bool is_scanned;                  /* For leaks. */
    struct unseen_frees unseen_frees; /* Its recording's included. */
};

struct thread {
    const char *name;
    uint32_t recording;      /* The latest file that it is in. */
    uint32_t process, flags; /* enum thread_flag */
    uint32_t tid;            /* 0: no thread, but what is left of its process's costs. */
    uint64_t start_ns, end_ns;
};

struct module {
    const char *path, *name;   /* `name` is the path's last part. */
    struct symbol_module file; /* Raw. */
    uint8_t lack;              /* Why it has no names, once notes_on_missing_names() has said so. */
};

/* Markers that only reports have. They carry on from enum marker. */
enum { MARKER_OTHER = MARKER_COUNT, MARKER_HIDDEN, MARKER_UNKNOWN, MARKER_MERGED, MARKER_LIMIT };

extern const char *const marker_names[MARKER_LIMIT];

/* Rows that stand for code, and so are no markers. */
#define JIT_NAME "[jit]" /* For generated code that no perf map names. */
#define OPENMP_IDLE_NAME "[OpenMP idle]"
#define OPENMP_NAME "[OpenMP runtime]"
#define MPI_HELPER_NAME "[MPI helper thread]"
#define MPI_NAME "[MPI]"
#define STAND_IN_NAMES JIT_NAME, OPENMP_IDLE_NAME, OPENMP_NAME, MPI_HELPER_NAME, MPI_NAME

struct function {
    const char *name;    /* To show. names_prepare() sets it. Two functions may have the same. */
    const char *linkage; /* Raw and mangled. Empty: it has no symbol. */
    const char *file;    /* Where it is defined. Empty: unknown. */
    uint32_t line, module;
    uint64_t address; /* As symbol_frame.function_address. */
    uint8_t origins;  /* enum origin. names_prepare() sets it. */
};

/* The first functions are the markers, such as "[lost]". */
static inline uint32_t marker_function(unsigned marker)
{
    return marker + 1;
}

static inline bool function_is_marker(uint32_t function)
{
    return function <= MARKER_LIMIT;
}

/* A line at which a function was executing, or was calling the next frame. */
struct frame {
    const char *file; /* Empty: unknown. */
    uint32_t function, line;
    bool inlined; /* Into the frame before it. */
};

struct location {
    uint64_t address;
    uint32_t module;
    enum symbol_quality quality;
    uint32_t first, count; /* Its frames in profile.chains, outermost first. 0 of them: not named yet. */
    uint32_t wrappers;     /* So many of the last only pass a request for memory on. */
    bool is_named_late;    /* By the report. */
};

/* As in its record. restore_calls() puts them into the stacks. */
struct tail_call {
    uint32_t caller, callee, jump;
    uint32_t next; /* The one that its jump leads to, or 0. */
    bool is_exact;
};

enum activity_kind {
    ACTIVITY_WORK,
    ACTIVITY_OPENMP,  /* In its runtime, which is mostly to wait. */
    ACTIVITY_MPI,     /* In one of its calls. */
    ACTIVITY_HELPER,  /* In a thread of MPI's own. */
    ACTIVITY_UNKNOWN, /* There is no stack. */
};

/* What a recorded stack was doing, whatever the filters make of it. All but the kind are functions, or 0. */
struct activity {
    enum activity_kind kind;
    uint32_t call;   /* Into the runtime. */
    uint32_t region; /* OpenMP's innermost. */
    uint32_t helps;  /* The region at whose barrier this runs as a task. */
};

struct slice {
    uint64_t start_ns, end_ns;
    uint64_t resolution_ns; /* Of its moments. 0: it has none. */
};

/* A stretch of profile.costs that have all this in common. */
struct cost_run {
    uint32_t thread, timer, slice;
    uint32_t first, count;
    uint32_t peak; /* For a column that has one: which peak of the process. Only the highest one's runs are
                      kept. */
    uint32_t first_moment, moment_count;
    uint8_t space, column;
    bool is_estimate; /* It was not recorded, but worked out from a wait. */
};

/* When some of a cost fell. pieces.h puts them to use. */
struct cost_moment {
    uint64_t start_ns, length_ns;
    uint32_t cost; /* Counted from its run's first. */
};

/* A wait, and perhaps shorter ones that are like it. */
struct one_wait {
    uint32_t recording, thread, timer, slice, node;
    uint32_t ender, ender_node; /* The first is a tid. */
    uint32_t variable;          /* A location. */
    uint8_t flags, kind;        /* enum wait_flag, enum awaited_kind */
    uint64_t number;
    const char *path;
    uint64_t start_ns, end_ns;
    uint64_t others, others_ns, others_start_ns; /* Those lie between then and the slice's end. */

    /* names_prepare() sets these. */
    const char *name, *family; /* Of what was waited for: "lock m", and "locks". */
    bool is_lock;
    bool is_idle;       /* Its length says only that the thread had nothing to do. */
    bool is_identified; /* Its name is that of one lock, and not of a kind. */
    bool is_twin;       /* It was seen from outside, and a hook has timed it too. */
};

/* Its bytes are also the one cost of a run of COLUMN_LOST. */
struct leak {
    uint32_t thread, timer, cost;
    uint32_t holder; /* The stack of a lost block that they hang from, or 0. */
    int64_t bytes, blocks;
    bool is_suppressed;
};

/* What the scheduler counted for a thread in a slice. */
struct slice_states {
    uint32_t slice, thread;
    uint64_t running_ns, ready_ns;
};

/* The largest sizes that a process had in a slice. */
struct memory_sample {
    uint32_t slice, process;
    uint64_t resident_bytes, bytes[SPACE_COUNT];
};

struct timer {
    const char *name;
    uint32_t parent; /* A smaller id. */
};

struct timer_total {
    uint32_t slice, thread, timer;
    uint64_t calls, inclusive_ns, self_ns, resident_bytes;
};

struct monitor_result {
    const char *name;
    char *result; /* Raw; a NUL follows it. */
    size_t size;
};

struct profile {
    /* Indexed by id. */
    ARRAY(struct recording) recordings;
    ARRAY(struct process) processes;
    ARRAY(struct thread) threads;
    ARRAY(struct module) modules;
    ARRAY(struct function) functions;
    ARRAY(struct frame) frames;
    ARRAY(struct location) locations;
    ARRAY(struct tail_call) tail_calls;
    ARRAY(struct slice) slices;  /* Those of different recordings may overlap. */
    ARRAY(struct timer) timers;  /* In order of first use. */
    struct tree nodes;           /* The stacks as recorded. A node's key is a location. */
    struct activity *activities; /* By node. NULL with neither OpenMP nor MPI. names_prepare() sets it. */

    /* Plain lists. */
    ARRAY(uint32_t) chains;
    ARRAY(struct cost) costs;
    ARRAY(struct cost_run) runs; /* By thread, and then in the order recorded. */
    ARRAY(struct cost_moment) moments;
    ARRAY(struct one_wait) waits;
    ARRAY(struct leak) leaks;
    ARRAY(struct slice_states) states;
    ARRAY(struct memory_sample) memory;
    ARRAY(struct timer_total) timer_totals;
    ARRAY(struct monitor_result) monitors;
    ARRAY(const char *) notes; /* What the reader should know about the numbers, one line each. */
    size_t standing_notes;     /* So many of the first hold for every metric. */

    uint32_t modes;            /* Of all the recordings. */
    uint64_t begin_ns, end_ns; /* Likewise. */
    uint64_t paused_ns;        /* Of the recording that was paused longest. */
    uint32_t series_count;
    bool has_moments;           /* Some slice has a resolution. */
    bool has_gaps;              /* A file is missing from the middle of a series. */
    const char *why_tick_only;  /* Why no perf clock ran, or NULL. */
    bool has_copies, has_stops; /* Samples that were taken from outside, by perf and by ptrace. */

    struct intern strings;
    struct idmap function_ids, frame_ids, raw_ids, note_ids;
    /* By the locations of a caller and a callee: the first tail call, and the location to show for shared
     * code. */
    struct idmap tail_call_ids, choices;
};

void profile_init(struct profile *profile);
void profile_free(struct profile *profile);

/* Returns the profile's own copy of some text: cleaned, or as it is. */
const char *profile_text(struct profile *profile, const char *text, size_t size);
const char *profile_raw_text(struct profile *profile, const char *text, size_t size);

/* The same, cleaned, for a string or NULL, and for formatted text. */
const char *profile_string(struct profile *profile, const char *text);
const char *profile_format(struct profile *profile, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* What a clean string was made from, to open a file by. */
const char *profile_original_text(const struct profile *profile, const char *clean);

/* Return the id of an equal entry, which is added if there is none. The strings must be the profile's own. */
uint32_t profile_function(struct profile *profile, const struct function *function);
uint32_t profile_frame(struct profile *profile, const struct frame *frame);

/* With no module, the address is a marker. */
uint32_t profile_add_location(struct profile *profile, uint32_t module, uint64_t address);

/* Gives a location its frames, in place of any that it had. The arguments are those of a symbol_receiver. */
void profile_name_location(struct profile *profile, uint32_t location, enum symbol_quality quality,
                           const struct symbol_frame *frames, size_t count);

/* Takes over `tree`, in which `moved` gives each present node's place. */
void profile_replace_nodes(struct profile *profile, struct tree *tree, const uint32_t *moved);

/* Puts `runs` in their order, and drops those of peaks that were surpassed. */
void profile_sort_runs(struct profile *profile);

/* Adds a line of the profile's own text to its notes, unless it is there already. */
void profile_add_note(struct profile *profile, const char *note);
#define profile_note(profile, ...) profile_add_note(profile, profile_format(profile, __VA_ARGS__))

static inline const struct process *thread_process(const struct profile *profile, uint32_t thread)
{
    return &profile->processes.items[profile->threads.items[thread].process];
}

/* While it runs, that is when it was last heard of. */
static inline uint64_t thread_end_ns(const struct profile *profile, uint32_t thread)
{
    const struct process *process = thread_process(profile, thread);
    return profile->threads.items[thread].end_ns
               ?: process->ending == ENDING_RUNNING ? profile->recordings.items[process->recording].end_ns
                                                    : process->end_ns;
}

/* `index` counts from the outermost. */
static inline const struct frame *location_frame(const struct profile *profile,
                                                 const struct location *location, uint32_t index)
{
    return &profile->frames.items[profile->chains.items[location->first + index]];
}

static inline const char *function_name(const struct profile *profile, uint32_t function)
{
    return profile->functions.items[function].name;
}

static inline bool function_is_script(const struct profile *profile, const struct function *function)
{
    return profile->modules.items[function->module].file.kind == SYMBOL_SCRIPT;
}

/* Whether no file covers some time between this one and the one before it. */
static inline bool series_has_gap_before(const struct profile *profile, const struct recording *recording)
{
    return recording->previous && profile->recordings.items[recording->previous].end_ns < recording->begin_ns;
}

/* "app (1234)", after "rank 2: " where that applies. */
const char *process_label(struct profile *profile, uint32_t process);
const char *thread_label(struct profile *profile, uint32_t thread);

/* "exited with status 1", "was killed by SIGSEGV" and so on. */
const char *process_ending_text(struct profile *profile, uint32_t process);

/* The last program that this process ran. */
uint32_t process_after_execs(const struct profile *profile, uint32_t process);

/* The same for the process that the user started, in the first file. */
static inline uint32_t profile_program(const struct profile *profile)
{
    return process_after_execs(profile, profile->recordings.items[1].program);
}
