#include "collector/output/notes.h"

#include "collector/output/sink.h"

#include <stdarg.h>

struct lasting {
    const struct process *process;
    enum note kind;
    char *text;
};

static ARRAY(struct lasting) lasting;

static void put_in(struct sink *sink, const struct process *process, struct record_note note)
{
    note.process = process ? sink_process(sink, process, false) : 0;
    profile_writer_put(sink->writer, &(struct record){ RECORD_NOTE, .note = note });
}

static void put(const struct process *process, struct record_note note)
{
    array_each(sink, &sinks)
        put_in(*sink, process, note);
}

void note_count(const struct process *process, enum note kind, uint64_t count)
{
    if (count)
        put(process, (struct record_note){ .kind = kind, .count = count });
}

void note_passing(const char *text)
{
    put(NULL, (struct record_note){ .kind = NOTE_TEXT, .text = text_bytes(text) });
}

static void keep(const struct process *process, enum note kind, char *text)
{
    put(process, (struct record_note){ .kind = kind, .text = text_bytes(text) });
    array_push(&lasting, (struct lasting){ process, kind, text });
}

void note_text(const struct process *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep(process, NOTE_TEXT, text_vformat(format, arguments));
    va_end(arguments);
}

void note_lasting(enum note kind, const char *text)
{
    keep(NULL, kind, xstrdup(text));
}

void note_later(const char *text)
{
    array_push(&lasting, (struct lasting){ NULL, NOTE_TEXT, xstrdup(text) });
}

void notes_repeat(struct sink *sink)
{
    array_each(note, &lasting)
        put_in(sink, note->process,
               (struct record_note){ .kind = note->kind, .text = text_bytes(note->text) });
}

void notes_forget(const struct process *process)
{
    size_t kept = 0;
    array_each(note, &lasting)
        if (note->process == process)
            free(note->text);
        else
            lasting.items[kept++] = *note;
    lasting.count = kept;
}
