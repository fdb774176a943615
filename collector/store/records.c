#include "collector/store/records.h"

#include "collector/store/labels.h"

#include <stdarg.h>

struct records records;
struct labels labels;

void records_forget(const struct process *process)
{
    array_each(note, &records.lasting)
        if (note->process == process)
            free(note->owned);
    array_filter(note, &records.lasting, note->process != process);
}

void note_count(const struct process *process, enum note kind, uint64_t count)
{
    if (count)
        record_add((struct pending){ { RECORD_NOTE, .note = { kind, .count = count } }, .process = process });
}

static struct pending make_note(const struct process *process, enum note kind, const char *text)
{
    char *copy = xstrdup(text);
    return (struct pending){ { RECORD_NOTE, .note = { kind, .text = text_bytes(copy) } },
                             process,
                             .owned = copy };
}

void note_add(const struct process *process, enum note kind, enum note_files files, const char *text)
{
    if (files & FILES_OPEN)
        record_add(make_note(process, kind, text));
    if (files & FILES_LATER)
        array_push(&records.lasting, make_note(process, kind, text));
}

void note_text(const struct process *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    note_add(process, NOTE_TEXT, FILES_ALL, text);
    free(text);
}
