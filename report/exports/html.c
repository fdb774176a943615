/* html.c: the page of report/page, followed by the data that it shows. */
#include "report/exports/formats.h"

__asm__(".pushsection .rodata\n"
        "page_text:\n"
        ".incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_text[] __attribute__((visibility("hidden")));

static const char data_start[] = "<script type=\"application/json\" id=\"data\">", data_end[] = "</script>\n";

void html_write(const struct stacks *stacks, FILE *out)
{
    fprintf(out, "%s%s", page_text, data_start);
    json_write_document(stacks, true, out);
    fputs(data_end, out);
}

static void write_side(struct json *json, const struct comparison *comparison, enum side side)
{
    const struct profile *profile = comparison->sides[side]->profile;
    json_object(json, NULL);
    json_string(json, "path", profile->recordings.items[1].path);
    json_integer(json, "sample_weight", (int64_t)comparison->sample_weights[side]);
    json_column(json, "self", id, comparison->nodes.count,
                json_integer(json, NULL, comparison->nodes.items[id].self[side]));
    json_column(json, "notes", i, profile->notes.count, json_string(json, NULL, profile->notes.items[i]));
    json_object_end(json);
}

/* The type Comparison in report/page/types.d.ts describes this document. */
void diff_html_write(const struct comparison *comparison, FILE *out)
{
    const struct stacks *changed = comparison->sides[SIDE_NEW];
    const struct change_node *nodes = comparison->nodes.items;
    struct json *json = &(struct json){ .out = out };
    fprintf(out, "%s%s", page_text, data_start);
    json_object(json, NULL);
    json_string(json, "format", "ringprof-diff");
    json_write_units(json);
    json_string(json, "title", export_title(changed->profile));
    json_string(json, "metric", changed->metric->title);
    json_string(json, "unit", unit_table[changed->metric->unit].name);
    json_integer(json, "total_noise", comparison->total_noise);
    json_integer(json, "deviations", COMPARISON_DEVIATIONS);
    json_column(json, "names", i, comparison->functions.count,
                json_string(json, NULL, comparison->functions.items[i].name));
    json_object(json, "nodes");
    json_column(json, "parent", id, comparison->nodes.count,
                json_integer(json, NULL, id ? (int64_t)nodes[id].parent : -1));
    json_column(json, "function", id, comparison->nodes.count,
                json_integer(json, NULL, id ? (int64_t)nodes[id].function : -1));
    json_object_end(json);
    json_column(json, "sides", side, SIDE_COUNT, write_side(json, comparison, side));
    json_object_end(json);
    fputs(data_end, out);
}
