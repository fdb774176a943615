#include "report/exports/html/catalog.h"

#include "common/base/sort.h"
#include "report/exports/formats.h"
#include "report/query/source_file.h"

enum { CONTEXT_LINES = 3 };

uint32_t catalog_function(struct catalog *catalog, const struct profile *profile, uint32_t function)
{
    uint32_t key =
        catalog->by_name ? intern_add(&catalog->names, function_name(profile, function)) : function;
    uint32_t *number = idmap_at(&catalog->function_numbers, 0, key);
    if (!*number) {
        array_push(&catalog->functions, (struct catalog_function){ profile, function });
        *number = catalog->functions.count;
    }
    return *number - 1;
}

uint32_t catalog_line(struct catalog *catalog, const struct profile *profile, const struct frame *frame)
{
    struct catalog_line line = { catalog_function(catalog, profile, frame->function),
                                 intern_add(&catalog->files, frame->file), frame->line };
    uint32_t *number = idmap_at(&catalog->line_numbers, line.function, (uint64_t)line.file << 32 | line.line);
    if (!*number) {
        array_push(&catalog->lines, line);
        *number = catalog->lines.count;
    }
    return *number - 1;
}

void catalog_write(struct catalog *catalog, struct json *json)
{
    json_array(json, "functions");
    array_each(entry, &catalog->functions) {
        const struct function *function = &entry->profile->functions.items[entry->id];
        const struct module *module = &entry->profile->modules.items[function->module];
        json_object(json, NULL);
        json_string(json, "name", function->name);
        json_string(json, "module", module->name);
        json_integer(json, "file", intern_add(&catalog->files, function->file));
        json_boolean(json, "library", module_is_library(module));
        json_object_end(json);
    }
    json_array_end(json);
    const struct catalog_line *lines = catalog->lines.items;
    json_object(json, "lines");
    json_column(json, "function", i, catalog->lines.count, json_integer(json, NULL, lines[i].function));
    json_column(json, "file", i, catalog->lines.count, json_integer(json, NULL, lines[i].file));
    json_column(json, "line", i, catalog->lines.count, json_integer(json, NULL, lines[i].line));
    json_object_end(json);
    json_column(json, "files", id, catalog->files.strings.count + 1,
                json_string(json, NULL, intern_text(&catalog->files, id)));
}

/* `place` is the file's number above the line's. Returns the first place of the next file. */
static const uint64_t *write_source(const struct catalog *catalog, const struct stacks *stacks,
                                    const uint64_t *place, const uint64_t *end, size_t *missing,
                                    struct json *json)
{
    uint32_t number = *place >> 32;
    struct source_file file =
        source_file_open(stacks->profile, stacks->query,
                         profile_string(stacks->profile, intern_text(&catalog->files, number)));
    json_object(json, profile_format(stacks->profile, "%u", number));
    json_string(json, "doubt", file.doubt ?: "");
    *missing += !file.in;
    for (int64_t next = 1; place < end && *place >> 32 == number; place++) {
        int64_t line = (uint32_t)*place;
        for (next = MAX(next, line - CONTEXT_LINES); next <= MIN(line + CONTEXT_LINES, UINT32_MAX); next++) {
            char *text = source_file_line(&file, next), key[DIGITS_MAX + 1] = "";
            if (text)
                json_string(json, digits_before(key + DIGITS_MAX, next), text);
            free(text);
        }
    }
    json_object_end(json);
    source_file_close(&file);
    return place;
}

void catalog_write_sources(const struct catalog *catalog, const struct stacks *stacks, struct json *json)
{
    ARRAY(uint64_t) places = { 0 };
    array_each(line, &catalog->lines)
        if (stacks->query->with_source && line->file && line->line)
            array_push(&places, (uint64_t)line->file << 32 | line->line);
    array_sort_by_key(&places);
    size_t missing = 0;
    json_object(json, "sources");
    for (const uint64_t *place = places.items; place && place < places.items + places.count;)
        place = write_source(catalog, stacks, place, places.items + places.count, &missing, json);
    json_object_end(json);
    if (missing)
        profile_note(stacks->profile, "the page lacks the text of %s: --source-dir names a folder to look in",
                     plural((int64_t)missing, "source file").text);
    array_free(&places);
}

void catalog_free(struct catalog *catalog)
{
    array_free(&catalog->functions);
    array_free(&catalog->lines);
    intern_free(&catalog->files);
    intern_free(&catalog->names);
    idmap_free(&catalog->function_numbers);
    idmap_free(&catalog->line_numbers);
}
