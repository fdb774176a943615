/* lines.c: from a frame to its function, file and line. A signal may find a frame that is out of date, so
 * nothing is taken on trust. */
#include "common/runtimes/python/python.h"

enum {
    UNIT = 2, /* Bytes of an instruction. */
    LONG_TABLE = 1024,
    LONGEST_TABLE = 1 << 26,
    NO_LINE_IN_3_10 = -128,
    /* The forms of an entry since 3.11. It starts with the only byte that has this bit. */
    ENTRY_START = 0x80,
    FORM_SAME_LINE = 10,
    FORM_NO_COLUMNS = 13,
    FORM_NO_LINE = 15,
    VARINT_GOES_ON = 0x40,
};

/* A freed object keeps its type. Its first word is then 0, or points to the next free block. */
static bool is_alive(const struct python *python, struct reader *memory, uintptr_t object)
{
    enum { SHARED_FLAGS = 2 };
    if (python->is_free_threaded)
        return (uint32_t)python_field(memory, object + LOCAL_COUNT) ||
               (intptr_t)python_word(memory, object + SHARED_COUNT) >> SHARED_FLAGS > 0;
    uint64_t count = python_word(memory, object);
    return (uint32_t)count && !(uint16_t)(count >> 32);
}

/* Free-threaded builds give each thread a copy of the instructions. */
static uintptr_t instructions_of(const struct python *python, struct reader *memory,
                                 const struct runtime_frame *frame)
{
    if (!python->copies)
        return frame->code + python->code_bytes;
    uint32_t index = python_field(memory, frame->address + python->copy_index);
    uintptr_t copies = python_word(memory, frame->code + python->copies);
    return index < python_word(memory, copies) ? python_word(memory, copies + (index + 1UL) * WORD) : 0;
}

/* Finds the instruction's offset in bytes. */
static enum runtime_answer find_offset(const struct python *python, struct reader *memory,
                                       const struct runtime_frame *frame, intptr_t *offset)
{
    if (python->minor < 11) {
        *offset = (intptr_t)(int32_t)frame->position * (python->minor == 9 ? 1 : UNIT);
        return RUNTIME_SHOWN;
    }
    *offset = (intptr_t)(frame->position - instructions_of(python, memory, frame));
    uint32_t size = python_word(memory, frame->code + python->header + OBJECT_SIZE);
    uint32_t first =
        python_field(memory, frame->code + (python->copies ?: python->code_bytes) - FIRST_TRACEABLE_BACK);
    if (*offset < -UNIT || *offset > (intptr_t)size * UNIT)
        return RUNTIME_NO_FRAME;
    /* Until it has made its cells or its generator, it is in no traceback, and its caller is at work. */
    return *offset < (intptr_t)first * UNIT ? RUNTIME_NOT_SHOWN : RUNTIME_SHOWN;
}

struct table {
    struct reader *memory;
    uintptr_t start;
    uint32_t size;
};

/* The table ends where it cannot be read. */
static uint8_t byte_at(struct table *table, uint32_t at)
{
    uintptr_t address = table->start + at, word;
    if (at < table->size && reader_word(table->memory, address & -(uintptr_t)WORD, &word))
        return word >> address % WORD * 8;
    table->size = 0;
    return ENTRY_START;
}

static int32_t signed_varint(struct table *table, uint32_t at)
{
    uint32_t value = 0;
    uint8_t byte = VARINT_GOES_ON;
    for (int shift = 0; byte & VARINT_GOES_ON && shift < 32; shift += 6) {
        byte = byte_at(table, at++);
        value |= (uint32_t)(byte % VARINT_GOES_ON) << shift;
    }
    return (int32_t)(value >> 1) * (value & 1 ? -1 : 1);
}

/* Passes one entry. Instructions that have no line count with the line before. */
static void advance(const struct python *python, struct table *table, struct runtime_bookmark *mark)
{
    uint8_t first = byte_at(table, mark->at++), form = first >> 3 & 15;
    if (python->minor < 11) {
        int8_t change = (int8_t)byte_at(table, mark->at++);
        mark->offset += first;
        mark->line += python->minor == 10 && change == NO_LINE_IN_3_10 ? 0 : change;
        return;
    }
    mark->offset += ((first & 7) + 1) * UNIT;
    if (form >= FORM_SAME_LINE && form != FORM_NO_LINE)
        mark->line += form < FORM_NO_COLUMNS ? form - FORM_SAME_LINE : signed_varint(table, mark->at);
    while (!(byte_at(table, mark->at) & ENTRY_START))
        mark->at++;
}

/* A module's body meets each of its instructions once, in order, so the search goes on where it was. */
static uint32_t find_line(const struct python *python, struct table *table, struct runtime_bookmark mark,
                          intptr_t offset, struct runtime_bookmark *kept)
{
    if (kept->code == mark.code && kept->offset <= offset)
        mark = *kept;
    struct runtime_bookmark next = mark;
    for (; offset >= 0 && next.at < table->size; mark = next) {
        advance(python, table, &next);
        if (next.offset > offset)
            break;
    }
    if (mark.at > LONG_TABLE)
        *kept = mark;
    /* In 3.9 an entry says where its line begins. Later ones say where it ends. */
    return python->minor == 9 ? mark.line : next.line;
}

enum runtime_answer python_describe(const struct runtime_view *view, const struct runtime_frame *frame,
                                    struct runtime_bookmark *bookmark, struct runtime_place *place)
{
    const struct python *python = (const struct python *)view->runtime;
    struct reader *memory = view->memory;
    uintptr_t code = frame->code;
    intptr_t offset;
    if (python_word(memory, code + python->header + OBJECT_TYPE) != python->code_type ||
        !is_alive(python, memory, code))
        return RUNTIME_NO_FRAME;
    enum runtime_answer answer = find_offset(python, memory, frame, &offset);
    if (answer != RUNTIME_SHOWN)
        return answer;

    uintptr_t name = python_word(memory, code + python->name),
              file = python_word(memory, code + python->file);
    uintptr_t lines = python_word(memory, code + python->lines) + python->header;
    place->first_line = python_field(memory, code + python->first_line);
    place->is_bare = python->minor < 11;
    size_t name_size = python_text(python, memory, name, place->text, RUNTIME_NAME_BYTES);
    size_t file_size = python_text(python, memory, file, place->text + name_size, PATH_MAX);
    place->size = name_size + file_size;
    struct table table = { memory, lines + BYTES_DATA, python_word(memory, lines + OBJECT_SIZE) };
    if (!name_size || !file_size || table.size > LONGEST_TABLE)
        return RUNTIME_NO_FRAME;
    place->line = find_line(python, &table, (struct runtime_bookmark){ code, .line = place->first_line },
                            offset, bookmark)
                      ?: place->first_line;
    return RUNTIME_SHOWN;
}
