/* python.h: CPython's structures, as offsets. tests/python/test_layouts.py holds them to each version's
 * headers. */
#pragma once

#include "common/runtimes/runtime.h"

#pragma GCC visibility push(hidden)

/* clang-format off */
/* A cell is an offset, or TOLD(n): the nth word of _Py_DebugOffsets has it.
 *     name              3.9  3.10 3.11 3.12 3.13      3.14      3.15 */
#define PYTHON_FIELDS(X) \
    X(finalizing,        16,  16,  24,  24,  TOLD(4),  TOLD(4),  TOLD(4))  \
    X(interpreters,      32,  32,  40,  40,  TOLD(5),  TOLD(5),  TOLD(5))  \
    X(next_interpreter,  0,   0,   0,   0,   TOLD(8),  TOLD(8),  TOLD(8))  \
    X(threads,           8,   8,   16,  72,  TOLD(9),  TOLD(9),  TOLD(9))  \
    X(next_thread,       8,   8,   8,   8,   TOLD(21), TOLD(24), TOLD(24)) \
    X(thread_id,         176, 176, 152, 136, TOLD(24), TOLD(27), TOLD(30)) \
    X(top,               24,  24,  56,  56,  TOLD(23), TOLD(26), TOLD(26)) \
    X(top_in_cframe,     0,   0,   8,   0,   0,        0,        0)        \
    X(previous,          24,  24,  48,  8,   TOLD(29), TOLD(32), TOLD(40)) \
    X(code,              32,  32,  32,  0,   TOLD(30), TOLD(33), TOLD(41)) \
    X(position,          104, 96,  56,  56,  TOLD(31), TOLD(34), TOLD(42)) \
    X(locals,            360, 352, 72,  72,  TOLD(32), TOLD(35), TOLD(43)) \
    X(owner,             0,   0,   0,   70,  TOLD(33), TOLD(36), TOLD(44)) \
    X(copy_index,        0,   0,   0,   0,   0,        TOLD(38), TOLD(46)) \
    X(file,              104, 104, 112, 112, TOLD(35), TOLD(40), TOLD(48)) \
    X(name,              112, 112, 128, 128, TOLD(37), TOLD(42), TOLD(50)) \
    X(lines,             120, 120, 136, 136, TOLD(38), TOLD(43), TOLD(51)) \
    X(first_line,        40,  40,  72,  68,  TOLD(39), TOLD(44), TOLD(52)) \
    X(code_bytes,        176, 176, 184, 192, TOLD(43), TOLD(48), TOLD(56)) \
    X(copies,            0,   0,   0,   0,   0,        TOLD(49), TOLD(57)) \
    X(header,            16,  16,  16,  16,  TOLD(44), TOLD(50), TOLD(58)) \
    X(type_bytes,        408, 408, 408, 416, TOLD(46), TOLD(52), TOLD(60)) \
    X(keys_after_type,   456, 464, 464, 464, 464,      464,      464)      \
    X(ascii_bytes,       48,  48,  48,  40,  TOLD(70), TOLD(80), TOLD(92)) \
    X(more_if_wide,      24,  24,  24,  16,  16,       16,       16)

/* The same in every version that has them. The first ten count from the end of an object's header. */
#define PYTHON_CONSTANTS(X) \
    X(OBJECT_TYPE, -8) X(OBJECT_SIZE, 0) X(BYTES_DATA, 16) X(STRING_STATE, 16) X(DICT_KEYS, 16) X(DICT_VALUES, 24) \
    X(TYPE_BASIC_BYTES, 16) X(TYPE_DEALLOCATE, 32) X(TYPE_FLAGS, 152) X(TYPE_DICT_OFFSET, 272) \
    X(LOCAL_COUNT, 12) X(SHARED_COUNT, 16) /* Of references, in a free-threaded build. */ \
    X(OWNED_BY_INTERPRETER, 3)             /* From this owner on, a frame only marks where an evaluation began. */ \
    X(FIRST_TRACEABLE_BACK, 16)            /* From `copies`, or else from the end of a code object's fields. */ \
    X(GIL_HELD_BACK, 16) X(GIL_HOLDER_BACK, 24) /* From its condition, which its mutex follows. */
/* clang-format on */

#define PYTHON_CONSTANT(name, value) name = (value),
enum { PYTHON_CONSTANTS(PYTHON_CONSTANT) };

enum { PYTHON_OLDEST = 9, PYTHON_NEWEST = 15 };
enum { REFERENCE_TAGS = 3 }; /* The low bits of a reference in a frame. */

struct python {
    struct runtime runtime; /* Its state is _PyRuntime. */
    uintptr_t code_type;
    uintptr_t this_thread; /* PyGILState_GetThisThreadState() */
    bool uses_dynamic_tls; /* That function may then allocate. */
    bool is_command, is_free_threaded;
    uint8_t minor;
#define PYTHON_FIELD(name, ...) uint16_t name;
    PYTHON_FIELDS(PYTHON_FIELD)
#undef PYTHON_FIELD
};

_Static_assert(sizeof(struct python) <= RUNTIME_BYTES, "the collector copies it");

/* 0 if it cannot be read. */
static inline uintptr_t python_word(struct reader *memory, uintptr_t address)
{
    uintptr_t word;
    return reader_word(memory, address, &word) ? word : 0;
}

/* Has the field at the address in its low bytes. Reads nothing past that word, where the memory may end. */
static inline uint64_t python_field(struct reader *memory, uintptr_t address)
{
    return python_word(memory, address & -(uintptr_t)WORD) >> address % WORD * 8;
}

/* Writes as much of a str as fits, in UTF-8, and a NUL. Returns the size with that, or 0 for another object.
 */
size_t python_text(const struct python *python, struct reader *memory, uintptr_t string, char *text,
                   size_t size);

/* The members of its struct language. */
__typeof__(*((struct language *)0)->walk) python_walk;
__typeof__(*((struct language *)0)->describe) python_describe;
__typeof__(*((struct language *)0)->name_thread) python_name_thread;

#pragma GCC visibility pop
