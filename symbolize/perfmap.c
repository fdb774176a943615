#include "symbolize/perfmap.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/intern.h"
#include "symbolize/support/spans.h"

struct perfmap {
    const char *path;
    FILE *file;
    off_t read_bytes;
    struct intern names;
    ARRAY(uint32_t) lines; /* Each line's name. */
    struct spans spans;    /* Items index `lines`. */
};

/* Anyone can put a file in /tmp. */
static FILE *open_trusted(int fd)
{
    struct stat status;
    if (fd < 0)
        return NULL;
    bool trusted = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                   (status.st_uid == geteuid() || status.st_uid == 0);
    FILE *file = trusted ? fdopen(fd, "r") : NULL;
    if (!file)
        close(fd);
    return file;
}

struct perfmap *perfmap_create(const char *path, int fd)
{
    struct perfmap *map = xmalloc(sizeof *map);
    *map = (struct perfmap){ .path = path, .file = open_trusted(fd) };
    return map;
}

void perfmap_destroy(struct perfmap *map)
{
    if (!map)
        return;
    if (map->file)
        fclose(map->file);
    intern_free(&map->names);
    array_free(&map->lines);
    spans_free(&map->spans);
    free(map);
}

size_t perfmap_next_line(FILE *file, struct perfmap_line *line)
{
    ssize_t size = getline(&line->text, &line->capacity, file);
    if (size <= 0 || line->text[size - 1] != '\n')
        return 0;
    char *name = line->text + strspn(line->text, "\xef\xbb\xbf"); /* An editor's byte order mark. */
    line->start = strtoull(name, &name, 16);
    line->end = line->start + strtoull(name, &name, 16);
    size_t gap = strspn(name, " \t"), length = gap ? strcspn(name += gap, "\r\n") : 0;
    while (length && (name[length - 1] == ' ' || name[length - 1] == '\t'))
        length--;
    name[length] = '\0';
    line->name = name;
    return size;
}

bool perfmap_update(struct perfmap *map)
{
    if (!map->file)
        map->file = open_trusted(open(map->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY));
    if (!map->file || fseeko(map->file, map->read_bytes, SEEK_SET) != 0)
        return false;
    struct perfmap_line line = { 0 };
    for (size_t size; (size = perfmap_next_line(map->file, &line)); map->read_bytes += (off_t)size)
        if (*line.name) {
            spans_add(&map->spans, line.start, line.end, map->lines.count);
            array_push(&map->lines, intern_add(&map->names, line.name));
        }
    free(line.text);
    return true;
}

const char *perfmap_find(struct perfmap *map, uint64_t address)
{
    const struct span *span = spans_latest(&map->spans, symbol_jit_address(address));
    uint32_t name = span ? map->lines.items[span->item] : 0;
    return name ? intern_text(&map->names, name) : NULL;
}
