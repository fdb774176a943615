/* stage.h: a source or an analysis, as a row of the table in stages.c. Stages know the events, the processes
 * and the store, and not each other. Each function may be NULL. They are called in the order of the rows. */
#pragma once

#include "collector/events/events.h"

struct stage {
    /* Before the recording starts, while it is still safe to fork. `collector` is our own path. */
    bool (*start)(const struct settings *settings, const char *collector, struct error *err);

    /* The main loop calls these three in turn. A source sends its events in the second, and returns whether
     * it is falling behind. */
    void (*begin_poll)(void);
    bool (*poll)(void);
    void (*end_poll)(void);
    int64_t (*longest_sleep_ns)(void); /* Until the next poll. */
    /* Work that is due while the loop sleeps. Returns when there will be more, as the profile counts. */
    uint64_t (*wake)(void);

    /* A source speaks for a process that has no library. That replaces any other that has its pid. */
    void (*on_attach)(struct shared_process *shared, bool was_running);

    void (*on_process_start)(struct process *process, struct process *before_exec);
    void (*on_process_end)(struct process *process, const struct process_end *end);
    void (*on_modes)(struct process *process);
    void (*on_scope)(struct process *process, const struct scope_event *scope);
    void (*on_thread_start)(struct thread *thread);
    void (*on_thread_end)(struct thread *thread, int64_t cpu_ns);
    void (*on_sample)(const struct sample *sample);
    void (*on_cpu_charge)(const struct cpu_charge *charge);
    /* That no thread of theirs accounts for. */
    void (*on_children_time)(struct process *process, enum marker marker, int64_t ns);
    void (*on_heap)(struct process *process, const struct heap_event *events, size_t count);
    void (*on_lock)(const struct lock_event *event);
    void (*on_phase)(const struct phase *phase);
    void (*on_timer_name)(struct process *process, uint32_t id, const char *name);
    void (*on_timers)(struct thread *thread, const struct timer_event *events, size_t count);
    void (*on_faults)(const struct faults *faults);
    void (*on_look)(const struct look *look);
    void (*on_wait)(const struct one_wait *wait);
    void (*on_loss)(struct process *process, const struct loss *loss);

    /* Brings the process's own fields up to date. An idle process is passed over. */
    void (*refresh)(struct process *process);
    /* Puts in the store all that belongs to the slice. */
    void (*end_slice)(struct process *process, const struct slice *slice);
    /* After a rotation. */
    void (*begin_file)(struct process *process);
    /* Calls cell_keep() and stack_keep() for each id that it holds. The others may be used again. */
    void (*keep)(struct process *process);

    /* Whether finish() would add anything. That is called once, after the last event. */
    bool (*has_last_word)(void);
    void (*finish)(void);

    /* Free what a state points to. */
    void (*free_thread)(struct thread *thread);
    void (*free_process)(struct process *process);
};

extern const struct stage *const stages[]; /* Ends with NULL. */

/* Calls the function of that name in each stage that has one. */
#define STAGES(function, ...)                                           \
    for (const struct stage *const *stage_ = stages; *stage_; stage_++) \
        if ((*stage_)->function)                                        \
    (*stage_)->function(__VA_ARGS__)

/* A stage's state for a thread or a process: zeroed at first, and freed along with that. */
void *stage_make_state(const struct stage *stage, void **states, size_t bytes, size_t *row);

/* Defines `type *name(struct owner *)`, and name_if_any(), which gives NULL until the first has been called.
 */
#define STAGE_STATE(stage, owner, type, name)                                                              \
    static inline __typeof__(type) *name##_at(struct owner *of, bool makes)                                \
    {                                                                                                      \
        static size_t row = MAX_STAGES - 1; /* Always NULL. */                                             \
        void *state = of->states[row];                                                                     \
        return likely(state) ? state : stage_make_state(&(stage), of->states, makes * sizeof(type), &row); \
    }                                                                                                      \
    static inline __attribute__((unused)) __typeof__(type) *name(struct owner *of)                         \
    {                                                                                                      \
        return name##_at(of, true);                                                                        \
    }                                                                                                      \
    static inline __attribute__((unused)) __typeof__(type) *name##_if_any(struct owner *of)                \
    {                                                                                                      \
        return name##_at(of, false);                                                                       \
    }

/* Sets the modes in force, and tells the stages. */
void process_set_modes(struct process *process, uint32_t modes);
