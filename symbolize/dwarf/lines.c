#include "symbolize/dwarf/lines.h"

#include <dwarf.h>

#include "symbolize/support/spans.h"

struct entry {
    const char *name;
    uint64_t folder;
    const char *path; /* Once it has been asked for. */
};
typedef ARRAY(struct entry) entries;

struct row {
    uint64_t address;
    uint32_t file, line;
};

struct lines {
    struct sections *sections;
    struct intern *strings;
    uint64_t offset;
    const char *folder;
    entries folders, files;

    size_t offset_size;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;
    struct cursor program; /* Empty once it has run. */
    struct lines *firsts;  /* Once it has been asked for. */
    bool keeps_first;

    ARRAY(struct row) rows;
    ARRAY(uint32_t) starts; /* The first row of each sequence, and one past the last. */
    struct spans sequences; /* Items index `starts`. */
};

static void read_field(const struct lines *lines, struct cursor *in, uint64_t form, const char **text,
                       uint64_t *number)
{
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(in);
        break;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        *text = sections_read_string(lines->sections, form == DW_FORM_strp ? SECTION_STR : SECTION_LINE_STR,
                                     cursor_fixed(in, lines->offset_size));
        break;
    case DW_FORM_udata:
        *number = cursor_leb(in, false);
        break;
    case DW_FORM_data1:
    case DW_FORM_data2:
        *number = cursor_fixed(in, form == DW_FORM_data1 ? 1 : 2);
        break;
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_data16:
        cursor_skip(in, form == DW_FORM_data4 ? 4 : form == DW_FORM_data8 ? 8 : 16);
        break;
    case DW_FORM_block:
        cursor_skip(in, cursor_leb(in, false));
        break;
    default:
        in->failed = true;
    }
}

static void read_version_5_entries(const struct lines *lines, struct cursor *in, entries *list)
{
    uint64_t field_count = cursor_fixed(in, 1);
    struct cursor layout = *in;
    for (uint64_t i = 0; i < 2 * field_count; i++)
        cursor_leb(in, false);
    for (uint64_t left = cursor_leb(in, false); left && field_count && !in->failed; left--) {
        struct entry entry = { .name = "" };
        struct cursor fields = layout;
        for (uint64_t i = 0; i < field_count; i++) {
            uint64_t content = cursor_leb(&fields, false), number = 0;
            const char *text = "";
            read_field(lines, in, cursor_leb(&fields, false), &text, &number);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        array_push(list, entry);
    }
}

static void read_version_4_entries(struct lines *lines, struct cursor *in, const char *folder)
{
    array_push(&lines->folders, (struct entry){ .name = folder ?: "" });
    for (const char *name; *(name = cursor_string(in));)
        array_push(&lines->folders, (struct entry){ .name = name });
    array_push(&lines->files, (struct entry){ .name = "" });
    for (const char *name; *(name = cursor_string(in));) {
        array_push(&lines->files, (struct entry){ .name = name, .folder = cursor_leb(in, false) });
        cursor_leb(in, false); /* Its time and its size. */
        cursor_leb(in, false);
    }
}

struct lines *lines_create(struct sections *sections, uint64_t offset, const char *folder,
                           struct intern *strings)
{
    struct lines *lines = xmalloc(sizeof *lines);
    *lines = (struct lines){ .sections = sections, .strings = strings, .offset = offset, .folder = folder };
    struct cursor all = sections_read_unit(sections, SECTION_LINE, offset);
    struct cursor unit = cursor_unit(&all, &lines->offset_size);
    uint64_t version = cursor_fixed(&unit, 2);
    cursor_skip(&unit, version >= 5 ? 2 : 0);
    struct cursor header = cursor_take(&unit, cursor_fixed(&unit, lines->offset_size));
    lines->instruction_size = cursor_fixed(&header, 1);
    cursor_skip(&header, version >= 4 ? 2 : 1);
    lines->line_base = (int8_t)cursor_fixed(&header, 1);
    lines->line_range = cursor_fixed(&header, 1);
    lines->opcode_base = cursor_fixed(&header, 1);
    lines->operand_counts = cursor_take(&header, lines->opcode_base - 1).at;
    if (version >= 5) {
        read_version_5_entries(lines, &header, &lines->folders);
        read_version_5_entries(lines, &header, &lines->files);
    } else {
        read_version_4_entries(lines, &header, folder);
    }
    if (header.failed || version < 2 || version > 5 || !lines->line_range)
        lines->files.count = 0;
    else
        lines->program = unit;
    return lines;
}

void lines_destroy(struct lines *lines)
{
    if (lines->firsts)
        lines_destroy(lines->firsts);
    array_free(&lines->folders);
    array_free(&lines->files);
    array_free(&lines->rows);
    array_free(&lines->starts);
    spans_free(&lines->sequences);
    free(lines);
}

/* Drops "." and "x/..", so that a header has one name however it was reached. */
static void tidy(char *path)
{
    char *root = path + (path[0] == '/'), *floor = root, *out = root;
    for (const char *part = root; *part;) {
        size_t size = strcspn(part, "/"), step = size + (part[size] == '/');
        bool is_up = size == 2 && part[0] == '.' && part[1] == '.';
        if (is_up && out > floor) {
            for (out--; out > floor && out[-1] != '/';)
                out--;
        } else if (size > 1 || (size == 1 && part[0] != '.')) {
            out = (char *)memmove(out, part, step) + step;
            floor = is_up ? out : floor;
        }
        part += step;
    }
    *out = '\0';
}

static char *join(const struct lines *lines, const struct entry *file)
{
    if (file->name[0] == '/' || file->folder >= lines->folders.count)
        return xstrdup(file->name);
    const char *folder = lines->folders.items[file->folder].name;
    const char *top = file->folder && folder[0] != '/' ? lines->folders.items[0].name : "";
    return concat(top, top[0] ? "/" : "", folder, folder[0] ? "/" : "", file->name, NULL);
}

const char *lines_file(struct lines *lines, uint64_t index)
{
    if (index >= lines->files.count || !lines->files.items[index].name[0])
        return NULL;
    struct entry *file = &lines->files.items[index];
    if (!file->path) {
        char *path = join(lines, file);
        /* clang reaches the system's headers by ".." from folders that may be links. */
        char *real = path[0] == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;
        tidy(path);
        file->path = intern_text(lines->strings, intern_add(lines->strings, real ?: path));
        free(real);
        free(path);
    }
    return file->path;
}

static void add_row(struct lines *lines, const struct row *row)
{
    size_t count = lines->rows.count - lines->starts.items[lines->starts.count - 1];
    struct row *last = count ? &lines->rows.items[lines->rows.count - 1] : NULL;
    /* The first row stays, as it says whose the sequence is. */
    if (count > !lines->keeps_first && last->address == row->address)
        *last = lines->keeps_first ? *last : *row;
    else if (!last || last->line != row->line || last->file != row->file)
        array_push(&lines->rows, *row);
}

static void end_sequence(struct lines *lines, uint64_t end)
{
    uint32_t first = lines->starts.items[lines->starts.count - 1];
    if (first == lines->rows.count || lines->rows.items[first].address < lines->sections->code_start) {
        lines->rows.count = first;
        return;
    }
    spans_add(&lines->sequences, lines->rows.items[first].address, end, lines->starts.count - 1);
    array_push(&lines->starts, lines->rows.count);
}

static void run_extended(struct lines *lines, struct cursor operation, struct row *row)
{
    uint64_t opcode = cursor_fixed(&operation, 1);
    if (opcode == DW_LNE_set_address) {
        row->address = cursor_fixed(&operation, cursor_left(&operation));
    } else if (opcode == DW_LNE_end_sequence) {
        end_sequence(lines, row->address);
        *row = (struct row){ .file = 1, .line = 1 };
    }
}

static void run_program(struct lines *lines)
{
    struct cursor in = lines->program;
    lines->program = (struct cursor){ 0 };
    array_push(&lines->starts, 0);
    struct row row = { .file = 1, .line = 1 };
    while (cursor_left(&in)) {
        unsigned opcode = cursor_fixed(&in, 1);
        if (opcode >= lines->opcode_base) {
            opcode -= lines->opcode_base;
            row.address += opcode / lines->line_range * lines->instruction_size;
            row.line += lines->line_base + opcode % lines->line_range;
            add_row(lines, &row);
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended(lines, cursor_take(&in, cursor_leb(&in, false)), &row);
            break;
        case DW_LNS_copy:
            add_row(lines, &row);
            break;
        case DW_LNS_advance_pc:
            row.address += cursor_leb(&in, false) * lines->instruction_size;
            break;
        case DW_LNS_advance_line:
            row.line += cursor_leb(&in, true);
            break;
        case DW_LNS_set_file:
            row.file = cursor_leb(&in, false);
            break;
        case DW_LNS_const_add_pc:
            row.address += (255 - lines->opcode_base) / lines->line_range * lines->instruction_size;
            break;
        case DW_LNS_fixed_advance_pc:
            row.address += cursor_fixed(&in, 2);
            break;
        default:
            for (unsigned left = lines->operand_counts[opcode - 1]; left; left--)
                cursor_leb(&in, false);
        }
    }
}

/* How far below the function's first line the sequence starts. */
static uint32_t distance(struct lines *lines, const struct span *sequence, const struct symbol_frame *frame)
{
    const struct row *first = &lines->rows.items[lines->starts.items[sequence->item]];
    return lines_file(lines, first->file) == frame->function_file ? first->line - frame->function_line
                                                                  : UINT32_MAX;
}

bool lines_find(struct lines *lines, uint64_t address, struct symbol_frame *frame)
{
    if (lines->program.at)
        run_program(lines);
    const struct span *sequence = spans_first(&lines->sequences, address);
    if (!sequence)
        return false;
    for (const struct span *other = sequence;
         frame->function_line && (other = spans_next(&lines->sequences, other, address));)
        if (distance(lines, other, frame) < distance(lines, sequence, frame))
            sequence = other;
    const uint32_t *start = &lines->starts.items[sequence->item];
    const struct row *row = &lines->rows.items[*start];
    row += count_up_to(row + 1, start[1] - start[0] - 1, sizeof *row, address);
    frame->file = lines_file(lines, row->file);
    frame->line = frame->file ? row->line : 0;
    return true;
}

struct lines *lines_of_first_rows(struct lines *lines)
{
    if (!lines->firsts) {
        lines->firsts = lines_create(lines->sections, lines->offset, lines->folder, lines->strings);
        lines->firsts->keeps_first = true;
    }
    return lines->firsts;
}
