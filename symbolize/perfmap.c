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

static void add_line(struct perfmap *map, char *line)
{
    char *size_text, *name;
    line += strspn(line, "\xef\xbb\xbf"); /* An editor's byte order mark. */
    uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
    if (*name != ' ' && *name != '\t')
        return;
    name += strspn(name, " \t");
    size_t length = strcspn(name, "\r\n");
    while (length && (name[length - 1] == ' ' || name[length - 1] == '\t'))
        length--;
    spans_add(&map->spans, start, start + size, map->lines.count);
    array_push(&map->lines, intern_add_bytes(&map->names, name, length));
}

bool perfmap_update(struct perfmap *map)
{
    if (!map->file)
        map->file = open_trusted(open(map->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY));
    if (!map->file || fseeko(map->file, map->read_bytes, SEEK_SET) != 0)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    /* A last line with no end is still being written. */
    for (ssize_t size; (size = getline(&line, &capacity, map->file)) > 0 && line[size - 1] == '\n';) {
        add_line(map, line);
        map->read_bytes += size;
    }
    free(line);
    return true;
}

const char *perfmap_find(struct perfmap *map, uint64_t address)
{
    const struct span *span = spans_latest(&map->spans, address);
    uint32_t name = span ? map->lines.items[span->item] : 0;
    return name ? intern_text(&map->names, name) : NULL;
}
