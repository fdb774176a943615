/* jitcode.c: the format of a dump is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "symbolize/jitcode.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "common/base/cursor.h"
#include "common/base/intern.h"
#include "common/base/system.h"
#include "symbolize/perfmap.h"
#include "symbolize/support/spans.h"

enum { DUMP_MAGIC = 0x4a695444, STAMPED_BY_COUNTER = 1, CODE_LOAD = 0, CODE_MOVE = 1, DEBUG_INFO = 2 };
/* So much is read of a record. A load ends with its code. */
enum { LONGEST_LOAD = 2048, LONGEST_LINES = 16 << 20, LONGEST_OTHER = 48 };

enum { ELF_HEADER_BYTES = 64 };
#define V8_PADDING 0xdeadbeef
#define SAME_FILE "\xff"

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t kind, size;
    uint64_t time;
};

struct line {
    uint64_t offset; /* In its function. */
    uint32_t file, number;
};

struct line_record {
    off_t place;
    size_t size;
};

struct function {
    int64_t since_ns;
    uint32_t name, first_line, line_count;
};

struct jitcode {
    struct intern strings;
    ARRAY(struct function) functions;
    ARRAY(struct line) lines;
    struct spans spans; /* Items index `functions`. */

    struct dump_header header;
    off_t read_bytes;
    ARRAY(uint8_t) record;
    struct idmap
        line_places; /* Lines come before their code. By its address: an index of the next, plus one. */
    ARRAY(struct line_record) line_records;
    struct idmap loaded; /* Likewise for `functions`. */
};

struct jitcode *jitcode_create(void)
{
    return xcalloc(1, sizeof(struct jitcode));
}

void jitcode_destroy(struct jitcode *code)
{
    if (!code)
        return;
    intern_free(&code->strings);
    array_free(&code->functions);
    array_free(&code->lines);
    spans_free(&code->spans);
    array_free(&code->record);
    array_free(&code->line_records);
    idmap_free(&code->line_places);
    idmap_free(&code->loaded);
    free(code);
}

static void add(struct jitcode *code, uint64_t start, uint64_t size, struct function function)
{
    spans_add(&code->spans, start, start + size, code->functions.count);
    array_push(&code->functions, function);
    *idmap_at(&code->loaded, 0, start) = code->functions.count;
}

static const struct function *latest_at(const struct jitcode *code, uint64_t start)
{
    uint32_t id = idmap_get(&code->loaded, 0, start);
    return id ? &code->functions.items[id - 1] : NULL;
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(((const struct line *)a)->offset, ((const struct line *)b)->offset);
}

static bool read_at(FILE *file, off_t offset, void *bytes, size_t size)
{
    return fseeko(file, offset, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size;
}

/* The result lasts until the next call. */
static struct cursor read_record(struct jitcode *code, FILE *dump, off_t place, size_t size)
{
    array_reserve(&code->record, size + 1);
    return cursor_over(code->record.items, read_at(dump, place, code->record.items, size) ? size : 0);
}

/* With a `file`, each line has that many bytes in place of its own. Adds none unless all make sense. */
static bool add_lines(struct jitcode *code, struct cursor in, uint64_t code_size, struct cursor file)
{
    enum { MOST_PADDING = 7 };
    size_t first = code->lines.count;
    uint64_t start = cursor_fixed(&in, 8);
    uint32_t name = file.at ? intern_add_bytes(&code->strings, (const char *)file.at, cursor_left(&file)) : 0;
    for (uint64_t left = cursor_fixed(&in, 8); left && !in.failed; left--) {
        uint64_t offset = cursor_fixed(&in, 8) - start;
        uint32_t number = cursor_fixed(&in, 4);
        in.failed |= offset > code_size + ELF_HEADER_BYTES;
        cursor_skip(&in, file.at ? 4 + cursor_left(&file) + 1 : 4);
        const char *own = file.at || in.failed ? SAME_FILE : cursor_string(&in);
        name = strcmp(own, SAME_FILE) == 0 ? name : intern_add(&code->strings, own);
        array_push(&code->lines, (struct line){ offset, name, number });
    }
    if (in.failed || (code->header.padding == V8_PADDING && cursor_left(&in) > MOST_PADDING))
        code->lines.count = first;
    return code->lines.count > first;
}

/* Node 20 writes freed memory for most files' names. A function's name ends in " FILE:LINE:COLUMN". */
static void add_v8_lines(struct jitcode *code, struct cursor in, uint64_t code_size, const char *name)
{
    const char *column = strrchr(name, ':'), *end = column ? memrchr(name, ':', column - name) : NULL;
    for (const char *at = name; end && (at = memchr(at, ' ', end - at));) {
        at++;
        if (add_lines(code, in, code_size, cursor_over(at, end - at)))
            return;
    }
}

static void read_lines(struct jitcode *code, struct cursor in, uint64_t code_size, struct function *function)
{
    bool is_v8 = code->header.padding == V8_PADDING;
    function->first_line = code->lines.count;
    if (!add_lines(code, in, code_size, (struct cursor){ 0 }) && is_v8) {
        char *name = xstrdup(intern_text(&code->strings, function->name));
        add_v8_lines(code, in, code_size, name);
        free(name);
    }
    if (!(function->line_count = code->lines.count - function->first_line))
        return;
    struct line *lines = &code->lines.items[function->first_line];
    qsort(lines, function->line_count, sizeof *lines, compare_lines);
    /* V8 and LLVM count from the start of the file that `perf inject` makes of a function. */
    if (is_v8 ? lines->offset >= ELF_HEADER_BYTES : lines->offset == ELF_HEADER_BYTES)
        for (size_t i = 0; i < function->line_count; i++)
            lines[i].offset -= ELF_HEADER_BYTES;
}

static void read_load(struct jitcode *code, FILE *dump, struct cursor in, int64_t time_ns)
{
    cursor_skip(&in, 16); /* The process, the thread, and the address again. */
    uint64_t start = cursor_fixed(&in, 8), size = cursor_fixed(&in, 8);
    if (!cursor_skip(&in, 8))
        return;
    struct function function = { time_ns, .name = intern_add_bytes(&code->strings, (const char *)in.at,
                                                                   cursor_left(&in)) };
    uint32_t *id = idmap_at(&code->line_places, 0, start);
    if (*id && function.name) {
        struct line_record lines = code->line_records.items[*id - 1];
        read_lines(code, read_record(code, dump, lines.place, lines.size), size, &function);
    }
    *id = 0;
    add(code, start, size, function);
}

static void read_move(struct jitcode *code, struct cursor in, int64_t time_ns)
{
    cursor_skip(&in, 16);
    const struct function *old = latest_at(code, cursor_fixed(&in, 8));
    uint64_t start = cursor_fixed(&in, 8), size = cursor_fixed(&in, 8);
    if (old && !in.failed)
        add(code, start, size, (struct function){ time_ns, old->name, old->first_line, old->line_count });
}

off_t jitcode_read_dump(struct jitcode *code, FILE *dump, int64_t since_ns)
{
    struct stat status = { 0 };
    struct dump_header *header = &code->header;
    if (fstat(fileno(dump), &status) != 0 || status.st_size <= code->read_bytes)
        return status.st_size;
    if (!code->read_bytes && read_at(dump, 0, header, sizeof *header) && header->magic == DUMP_MAGIC)
        code->read_bytes = header->size;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    for (struct record_header record;
         code->read_bytes && read_at(dump, code->read_bytes, &record, sizeof record) &&
         record.size >= sizeof record && record.size <= status.st_size - code->read_bytes;
         code->read_bytes += record.size) {
        off_t place = code->read_bytes + (off_t)sizeof record;
        size_t size = record.size - sizeof record;
        struct cursor in = read_record(code, dump, place,
                                       MIN(size, record.kind == CODE_LOAD ? LONGEST_LOAD : LONGEST_OTHER));
        bool is_ours = !(header->flags & STAMPED_BY_COUNTER) && record.time && record.time <= now_ns;
        int64_t time_ns = is_ours ? (int64_t)record.time : since_ns;
        if (record.kind == CODE_LOAD) {
            read_load(code, dump, in, time_ns);
        } else if (record.kind == CODE_MOVE) {
            read_move(code, in, time_ns);
        } else if (record.kind == DEBUG_INFO && size <= LONGEST_LINES) {
            array_push(&code->line_records, (struct line_record){ place, size });
            *idmap_at(&code->line_places, 0, cursor_fixed(&in, 8)) = code->line_records.count;
        }
    }
    return status.st_size;
}

/* The span of the function that jitcode_find() gives. */
static const struct span *find(struct jitcode *code, uint64_t address, int64_t time_ns, uint32_t *count)
{
    const struct span *last = NULL, *next = NULL;
    for (const struct span *span = spans_first(&code->spans, address); span;
         span = spans_next(&code->spans, span, address))
        if (code->functions.items[span->item].since_ns <= time_ns) {
            last = last && last->item > span->item ? last : span;
            ++*count;
        } else {
            next = next && next->item < span->item ? next : span;
        }
    return last ?: next;
}

void jitcode_read_map(struct jitcode *code, FILE *map, int64_t since_ns)
{
    /* All are looked up before any is added, which would have the spans sorted again. */
    ARRAY(struct span) news = { 0 };
    struct perfmap_line line = { 0 };
    while (perfmap_next_line(map, &line)) {
        uint32_t name = intern_add(&code->strings, line.name);
        const struct span *old = find(code, line.start, INT64_MAX, &(uint32_t){ 0 });
        if (name && !(old && old->start == line.start && old->end == line.end &&
                      code->functions.items[old->item].name == name))
            array_push(&news, (struct span){ .start = line.start, .end = line.end, .item = name });
    }
    free(line.text);
    array_each(span, &news)
        add(code, span->start, span->end - span->start, (struct function){ since_ns, .name = span->item });
    array_free(&news);
}

uint32_t jitcode_count(struct jitcode *code, uint64_t address, int64_t time_ns)
{
    uint32_t count = 0;
    find(code, address, time_ns, &count);
    return count;
}

bool jitcode_find(struct jitcode *code, uint64_t address, int64_t time_ns, struct symbol_frame *frame)
{
    const struct span *span = find(code, address, time_ns, &(uint32_t){ 0 });
    const struct function *function = span ? &code->functions.items[span->item] : NULL;
    if (!function || !function->name)
        return false;
    *frame = (struct symbol_frame){ .name = intern_text(&code->strings, function->name) };
    if (function->line_count) {
        const struct line *first = &code->lines.items[function->first_line];
        size_t before = count_up_to(first, function->line_count, sizeof *first, address - span->start);
        const struct line *line = first + (before ? before - 1 : 0);
        frame->file = intern_text(&code->strings, line->file);
        frame->line = line->number;
    }
    return true;
}
