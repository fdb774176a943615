#include "collector/sources/rings/title.h"

#include "collector/sources/rings/member.h"
#include "collector/system/proc.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_ARGUMENT_BYTES = 16384 };

void title_set_arguments(struct process *process, const char *arguments, size_t size)
{
    while (size > 1 && member_of(process)->has_new_title && strchr(" ", arguments[size - 1]))
        size--; /* What is left of the old ones is filled with NULs or spaces. */
    char *text = xmemdup(arguments, size, size + 1);
    size += size && text[size - 1];
    process->changed |=
        size != process->arguments.size || (size && memcmp(text, process->arguments.data, size) != 0);
    free((void *)process->arguments.data);
    process->arguments = (struct bytes){ text, size };
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (length && text[length] && strchr("-_.", text[length])))
        length++;
    return !text[length] || text[length] == ' ' ? length : 0;
}

/* A title goes on with arguments, which may be secret. Its name is the first word or, as in "postgres: main:
 * checkpointer", the words that end in a colon and one plain word after them. */
static void cut_to_name(char *title)
{
    char *end = strchrnul(title, ' ');
    while (end > title && end[-1] == ':' && *end) {
        size_t length = strcspn(end + 1, " ");
        if (!length || (end[length] != ':' && !word_length(end + 1)))
            break;
        end += 1 + length;
    }
    end -= end > title && end[-1] == ':';
    *end = '\0';
}

static void take(struct process *process, struct shared_title title)
{
    struct shared_title first = process->shared->first_title;
    char program[sizeof process->name], name[sizeof process->name];
    snprintf(program, sizeof program, "%.*s", (int)sizeof program - 1, process->shared->name);
    title.thread[sizeof title.thread - 1] = title.argument[sizeof title.argument - 1] = '\0';

    /* dirname() and strtok() only cut it short. */
    member_of(process)->has_new_title |=
        *first.argument && strncmp(title.argument, first.argument, strlen(title.argument)) != 0;
    char *chosen = member_of(process)->has_new_title ? title.argument : title.thread;
    if (!*chosen ||
        (!member_of(process)->has_new_title && strncmp(title.thread, first.thread, sizeof first.thread) == 0))
        return;
    if (member_of(process)->has_new_title) {
        cut_to_name(chosen);
        chosen = *chosen == '/' || *chosen == '.' ? basename(chosen) : chosen;
    }
    bool is_whole = *(const volatile uint8_t *)&process->shared->is_fork || strstr(chosen, program);
    snprintf(name, sizeof name, "%.60s%s%.64s", is_whole ? "" : program, is_whole ? "" : ": ", chosen);
    if (!*chosen || strcmp(name, process->name) == 0)
        return;
    memcpy(process->name, name, sizeof name);
    process->changed = true;
}

void title_refresh(struct process *process, const char *thread)
{
    static char arguments[MAX_ARGUMENT_BYTES];
    struct shared_title title = { 0 };
    size_t size =
        proc_read(arguments, recording.settings.arguments ? sizeof arguments : sizeof title.argument,
                  "%d/cmdline", process->pid);
    if (!size || process->shared->ending != ENDING_RUNNING) /* By now it may be another program's. */
        return;
    snprintf(title.thread, sizeof title.thread, "%s", thread);
    snprintf(title.argument, sizeof title.argument, "%.*s", (int)sizeof title.argument - 1, arguments);
    take(process, title);
    if (member_of(process)->has_new_title && recording.settings.arguments)
        title_set_arguments(process, arguments, size);
}

void title_conclude(struct process *process)
{
    struct shared_title title = process->shared->last_title;
    take(process, title);
    if (member_of(process)->has_new_title && recording.settings.arguments && *title.argument &&
        strnlen(title.argument, sizeof title.argument) < sizeof title.argument - 1)
        title_set_arguments(process, title.argument, strlen(title.argument));
}
