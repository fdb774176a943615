#include "report/query/source_file.h"

#include "report/text/text.h"

#include <sys/stat.h>

enum { TAB_STOP = 8, LARGEST_SOURCE = 256 << 20 };

/* The profile chooses the path, so it may name a device or a pipe. */
static FILE *open_regular(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size &&
                   status->st_size <= LARGEST_SOURCE
               ? fopen(path, "re")
               : NULL;
}

/* Tries ever shorter ends of the path below the folder. */
static FILE *open_below(const char *folder, const char *path, struct stat *status)
{
    FILE *in = NULL;
    for (const char *end = path; !in && end; end = strchr(end + 1, '/')) {
        char *joined = concat(folder, "/", end, NULL);
        in = open_regular(joined, status);
        free(joined);
    }
    return in;
}

struct source_file source_file_open(struct profile *profile, const struct query *query, const char *file)
{
    const word_list *folders = &query->source_dirs;
    const char *path = profile_original_text(profile, file);
    struct stat status;
    FILE *in = NULL;
    for (size_t i = 0; !in && i < folders->count; i++)
        in = open_below(folders->items[i], path, &status);
    const char *doubt = NULL;
    if (!in && !(in = open_regular(path, &status)) && (in = open_below(".", path, &status)))
        doubt = profile_format(profile, "%s is not there, so this is the file of that name below this folder",
                               file);
    if (!in)
        doubt = profile_format(profile, "cannot read %s: --source-dir names a folder to look in", file);
    else if ((uint64_t)status.st_mtim.tv_sec > profile->recordings.items[1].start_unix_ns / 1000000000)
        doubt =
            profile_format(profile, "%s%s%s was modified after the recording, so its lines may have moved",
                           doubt ?: "", doubt ? "; " : "", file);
    return (struct source_file){ .in = in, .doubt = doubt };
}

char *source_file_line(struct source_file *file, uint32_t number)
{
    if (!file->in || !number)
        return NULL;
    array_extend(&file->starts, 1);
    if (number <= file->number) {
        file->number = number - 1;
        fseek(file->in, file->starts.items[file->number], SEEK_SET);
    }
    for (; file->number < number; file->number++) {
        ssize_t size = getline(&file->text, &file->capacity, file->in);
        if (size < 0)
            return NULL;
        if (file->number + 1 == file->starts.count)
            array_push(&file->starts, file->starts.items[file->number] + size);
    }
    ARRAY(char) line = { 0 };
    for (const char *at = file->text; *at && *at != '\n' && *at != '\r'; at++) {
        do
            array_push(&line, *at == '\t' ? ' ' : *at);
        while (*at == '\t' && line.count % TAB_STOP);
    }
    char *clean = text_clean(line.items, line.count);
    array_free(&line);
    return clean;
}

void source_file_close(struct source_file *file)
{
    if (file->in)
        fclose(file->in);
    array_free(&file->starts);
    free(file->text);
}
