#include "collector/output/notes.h"

#include "collector/output/sink.h"

#include <stdarg.h>

static void put(const struct process *process, struct record_note note)
{
    array_each(sink, &sinks) {
        note.process = process ? sink_process(*sink, process, false) : 0;
        profile_writer_put((*sink)->writer, &(struct record){ RECORD_NOTE, .note = note });
    }
}

void note_count(const struct process *process, enum note kind, uint64_t count)
{
    if (count)
        put(process, (struct record_note){ .kind = kind, .count = count });
}

void note_text(const struct process *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    put(process, (struct record_note){ .kind = NOTE_TEXT, .text = text_bytes(text) });
    free(text);
}

void note_lasting(enum note kind, const char *text)
{
    put(NULL, (struct record_note){ .kind = kind, .text = text_bytes(text) });
}
