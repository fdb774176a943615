/* runtime.h: the frames of a language's interpreter, from inside its process or from outside. A language is a
 * folder with a struct language, and a row in languages.c. Signal-safe if the reader is. */
#pragma once

#include "common/base/system.h"
#include "common/unwind/reader.h"

#pragma GCC visibility push(hidden)

enum { LANGUAGE_PYTHON, LANGUAGE_COUNT };

enum {
    RUNTIME_BYTES = 256,
    RUNTIME_MAX_DEPTH = 2048,
    RUNTIME_CUT_DEPTH = 128, /* What is left of a deeper stack. Each new depth makes so many new nodes. */
    RUNTIME_NAME_BYTES = 512,
    RUNTIME_THREAD_NAME_BYTES = 64,
};

struct range {
    uintptr_t start, size;
};

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* An interpreter in a process. Its language's own fields follow, up to RUNTIME_BYTES. */
struct runtime {
    uint32_t language;
    bool nests_calls;           /* One native frame runs many of its frames. */
    struct range state;         /* Memory that can be read for as long as it is loaded. */
    struct range evaluators[2]; /* The parts of the native function that runs its frames. */
    uintptr_t deaths;           /* Where the library counts the functions that have been freed, or 0. */
};

union runtime_copy {
    struct runtime runtime;
    char bytes[RUNTIME_BYTES];
};

/* The program or library that holds an interpreter. */
struct runtime_module {
    struct reader *memory;
    struct image *image;
    const char *program; /* The name of the process's file. */
    bool is_program;
    struct range (*find)(const struct runtime_module *module, const char *symbol); /* All 0: none. */
};

struct runtime_frame {
    uintptr_t address;
    uintptr_t code, position; /* They stand for one line, until that code is freed. */
    uintptr_t anchor;         /* An address in the native frame that runs it, or 0 if that is not known. */

    /* For the caller, which merges. */
    uint64_t id;     /* As in an event. 0: not shown. A walk sets it only in a frame with no code. */
    uint16_t before; /* The index of the native frame that it comes before. */
    uint16_t shown;  /* How many have an id, up to here. */
};

/* Zeroed, or with no depth, it is empty. A walk reuses what it holds. */
struct runtime_stack {
    uint32_t depth;
    uint32_t kept;         /* So many outermost frames are as they were. */
    bool is_cut;           /* The outermost frame stands for many. */
    bool has_coroutines;   /* The thread has had evaluators outside its outermost frame. */
    uint16_t indexes[256]; /* By a hash of its address, where a frame may be. */
    struct runtime_frame frames[RUNTIME_MAX_DEPTH]; /* Outermost first. */
    struct runtime_frame fresh[RUNTIME_MAX_DEPTH];
};

/* A look at one thread. */
struct runtime_view {
    const struct runtime *runtime;
    struct reader *memory;
    struct reader *others; /* For what another thread may unmap at any moment. */
    uintptr_t thread;      /* Its pthread_t. */
    uintptr_t state; /* The language's own. Pass it on to the next look at this thread, or start with 0. */
    bool is_main;
    bool is_idle;   /* No evaluator has been found in its stack. */
    bool is_own;    /* The thread looks at itself, */
    bool is_steady; /* from inside a call, so that no frame is half built, */
    bool is_callee; /* and that call is the interpreter's. */
};

/* A line of a function. */
struct runtime_place {
    uint32_t line, first_line;
    uint16_t is_bare; /* The name lacks the classes and functions around it. */
    uint16_t size;    /* Of the text: the name and the file, each with a NUL. */
    char text[RUNTIME_NAME_BYTES + PATH_MAX];
};

/* Where reading a long table of lines can go on. The caller clears `code` when that may have been freed. */
struct runtime_bookmark {
    uintptr_t code;
    uint32_t at, offset, line;
};

enum runtime_answer { RUNTIME_SHOWN, RUNTIME_NOT_SHOWN, RUNTIME_NO_FRAME };

struct language {
    const char *signature; /* A function that its interpreter exports. */

    /* Returns false for one that cannot be read, and says in `what` what it is. */
    bool (*open)(union runtime_copy *into, const struct runtime_module *module, char *what, size_t size);

    /* Never fails: a frame that is half built or gone is left out, or is refused by describe(). */
    void (*walk)(struct runtime_view *view, struct runtime_stack *stack);
    enum runtime_answer (*describe)(const struct runtime_view *view, const struct runtime_frame *frame,
                                    struct runtime_bookmark *bookmark, struct runtime_place *place);

    /* Returns false if the language has no name for the thread. */
    bool (*name_thread)(const struct runtime_view *view, const struct runtime_stack *stack,
                        char name[RUNTIME_THREAD_NAME_BYTES]);
};

extern const struct language *const languages[LANGUAGE_COUNT];

static inline size_t runtime_place_bytes(const struct runtime_place *place)
{
    return offsetof(struct runtime_place, text) + place->size;
}

/* A thread is most likely to be renamed as it starts. `period` is a power of two. */
static inline bool runtime_name_is_due(uint64_t walks, uint64_t period)
{
    return !(walks & ((walks < period ? walks : period) - 1));
}

/* The frame that stands for it, the same in every process. */
uint64_t runtime_place_id(const struct runtime_place *place);

#pragma GCC visibility pop
