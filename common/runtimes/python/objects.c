/* objects.c: reads strings, and a thread's name from its threading.Thread. */
#include "common/runtimes/python/python.h"

enum {
    HAS_INLINE_VALUES = 1 << 2,
    HAS_MANAGED_DICT = 1 << 4,
    IS_STRING = 1 << 28,
    MOST_ATTRIBUTES = 256,
};

static uintptr_t type_of(const struct python *python, struct reader *memory, uintptr_t object)
{
    return python_word(memory, object + python->header + OBJECT_TYPE);
}

/* Returns the size. A byte of a file's name that is no UTF-8 has been kept as a lone surrogate. */
static size_t encode(uint32_t point, char *to)
{
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *to = (char)point;
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size; --i; point >>= 6)
        to[i] = (char)(0x80 | (point & 0x3f));
    *to = (char)(0xf00 >> size | point);
    return size;
}

size_t python_text(const struct python *python, struct reader *memory, uintptr_t string, char *text,
                   size_t size)
{
    enum { WIDTH = 7, IS_COMPACT = 8, IS_ASCII = 16, LONGEST_POINT = 4 };
    uintptr_t type = type_of(python, memory, string), fields = string + python->header;
    uintptr_t left = python_word(memory, fields + OBJECT_SIZE);
    uint32_t state = python_word(memory, fields + STRING_STATE);
    state >>= python->is_free_threaded && python->minor >= 14 ? 8 : 2;
    uint32_t width = state & WIDTH;
    if (!(python_word(memory, type + python->header + TYPE_FLAGS) & IS_STRING) || !width || width > 4)
        return 0;
    uintptr_t at = string + python->ascii_bytes;
    if (!(state & IS_COMPACT))
        at = python_word(memory, at + python->more_if_wide);
    else if (!(state & IS_ASCII))
        at += python->more_if_wide;

    char *end = text;
    for (; left && end + LONGEST_POINT < text + size; left--, at += width) {
        uint32_t point = python_field(memory, at) & ((UINT64_C(1) << 8 * width) - 1);
        if (!point)
            break;
        end += encode(point, end);
    }
    *end = '\0';
    return end + 1 - text;
}

static bool text_is(const struct python *python, struct reader *memory, uintptr_t string, const char *wanted)
{
    char text[32];
    size_t size = python_text(python, memory, string, text, sizeof text);
    return size == strlen(wanted) + 1 && memcmp(text, wanted, size) == 0;
}

/* An object's attributes. The values are beside the keys, unless those are shared with other objects. */
struct attributes {
    uintptr_t keys, values;
};

static struct attributes attributes_of(const struct python *python, struct reader *memory, uintptr_t object)
{
    uintptr_t type = type_of(python, memory, object), fields = type + python->header;
    uintptr_t flags = python->minor < 11 ? 0 : python_word(memory, fields + TYPE_FLAGS);
    intptr_t place = !(flags & HAS_MANAGED_DICT) ? (intptr_t)python_word(memory, fields + TYPE_DICT_OFFSET)
                     : python->is_free_threaded  ? -WORD
                                                 : -3 * WORD;
    uintptr_t dict = python_word(memory, object + place), values = 0;
    if (python->minor == 11 && !dict)
        values = python_word(memory, object - 4UL * WORD);
    else if (python->minor == 12 && dict & 1)
        values = dict + 1;
    else if (flags & HAS_INLINE_VALUES && !dict)
        values = object + python_word(memory, fields + TYPE_BASIC_BYTES);

    uintptr_t keys =
        values ? type + python->type_bytes + python->keys_after_type : dict + python->header + DICT_KEYS;
    values = values ?: python_word(memory, dict + python->header + DICT_VALUES);
    return (struct attributes){ python_word(memory, keys),
                                values && python->minor >= 13 ? values + WORD : values };
}

/* Keys start with counts and a hash index. An entry is a key and a value, perhaps after the key's hash. */
static uintptr_t attribute(const struct python *python, struct reader *memory, uintptr_t object,
                           const char *name)
{
    struct attributes all = attributes_of(python, memory, object);
    uintptr_t shape = python_word(memory, all.keys + WORD),
              count_at = all.keys + (python->minor < 11 ? 4UL : 3UL) * WORD;
    uintptr_t index_bytes =
        python->minor >= 11 ? UINT64_C(1) << (shape >> 8 & 63) : shape * (shape > 128 ? 2 : 1);
    uintptr_t hash_bytes = python->minor < 11 || !(uint8_t)(shape >> 16) ? WORD : 0;
    uintptr_t count = python_word(memory, count_at), key_at = count_at + WORD + index_bytes + hash_bytes;
    for (uintptr_t i = 0; i < count && i < MOST_ATTRIBUTES; i++, key_at += hash_bytes + 2UL * WORD)
        if (text_is(python, memory, python_word(memory, key_at), name))
            return python_word(memory, all.values ? all.values + i * WORD : key_at + WORD);
    return 0;
}

bool python_name_thread(const struct runtime_view *view, const struct runtime_stack *stack,
                        char name[RUNTIME_THREAD_NAME_BYTES])
{
    static const char main_name[] = "MainThread";
    const struct python *python = (const struct python *)view->runtime;
    struct reader *memory = view->memory;
    const struct runtime_frame *frame = stack->frames, *end = frame + stack->depth;
    while (frame < end && !frame->code)
        frame++;
    if (frame == end || stack->is_cut)
        return false;
    if (text_is(python, memory, python_word(memory, frame->code + python->name),
                python->minor < 11 ? "_bootstrap" : "Thread._bootstrap")) {
        uintptr_t self = python_word(memory, frame->address + python->locals) & ~(uintptr_t)REFERENCE_TAGS;
        return python_text(python, memory, attribute(python, memory, self, "_name"), name,
                           RUNTIME_THREAD_NAME_BYTES);
    }
    /* A program that embeds Python has its own name for its first thread. */
    return view->is_main && python->is_command && memcpy(name, main_name, sizeof main_name);
}
