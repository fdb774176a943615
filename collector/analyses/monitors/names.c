#include "collector/analyses/monitors/names.h"

#include "common/base/intern.h"
#include "common/format/format.h"
#include "symbolize/symbolize.h"

struct host_module {
    struct symbol_module identity;
    struct symbol_source *source;
};

struct host_node {
    uint32_t parent, module;
    uint64_t address;
    struct ringprof_stack whole; /* Empty until it is asked for. */
};

static ARRAY(struct host_module) modules;
static ARRAY(struct host_node) nodes;
static ARRAY(struct ringprof_stack) places; /* The frames at one address. */
static struct idmap place_ids;
static struct intern strings;

void host_define_node(const struct wire_record *record)
{
    array_extend(&nodes, record->id + 1);
    nodes.items[record->id] =
        (struct host_node){ record->words[0], record->words[1], .address = record->words[2] };
}

void host_define_module(const struct wire_record *record, char *bytes)
{
    array_extend(&modules, record->id + 1);
    modules.items[record->id].identity = (struct symbol_module){ .kind = record->words[2],
                                                                 .path = bytes + record->words[1],
                                                                 .build_id = (const uint8_t *)bytes,
                                                                 .build_id_size = record->words[1] };
}

void host_define_line(const struct wire_record *record, const char *bytes)
{
    struct ringprof_frame frame = { bytes, bytes + strlen(bytes) + 1, modules.items[record->id].identity.path,
                                    record->words[2] };
    array_push(&places, (struct ringprof_stack){ 1, xmemdup(&frame, sizeof frame, sizeof frame) });
    *idmap_at(&place_ids, record->id, record->words[1]) = places.count;
}

static const char *keep(const char *text)
{
    uint32_t id = intern_add(&strings, text);
    return intern_text(&strings, id);
}

static void receive(void *module, size_t index, const struct symbol_frame *found, size_t count)
{
    (void)index;
    struct ringprof_frame *frames = xcalloc(count, sizeof *frames);
    for (size_t i = 0; i < count; i++) {
        char *name = symbol_name_short(found[i].name ? found[i].name : "[unknown]");
        frames[i] = (struct ringprof_frame){ keep(name), keep(found[i].file),
                                             ((struct host_module *)module)->identity.path, found[i].line };
        free(name);
    }
    array_push(&places, (struct ringprof_stack){ count, frames });
}

static struct ringprof_stack name_place(const struct host_node *node)
{
    static const struct ringprof_frame markers[MARKER_COUNT] = {
        [MARKER_TRUNCATED] = { "[truncated]", "", "", 0 },
        [MARKER_RINGPROF] = { "[ringprof]", "", "", 0 },
        [MARKER_ELIDED] = { "[frames omitted]", "", "", 0 },
        [MARKER_GIL] = { "[GIL]", "", "", 0 },
        [MARKER_REGION] = { "[OpenMP region]", "", "", 0 },
        [MARKER_BARRIER] = { "[OpenMP barrier]", "", "", 0 },
    };
    if (!node->module)
        return (struct ringprof_stack){
            1, &markers[markers[node->address].function ? node->address : MARKER_TRUNCATED]
        };
    uint32_t *id = idmap_at(&place_ids, node->module, node->address);
    if (!*id) {
        struct host_module *module = &modules.items[node->module];
        if (!module->source)
            module->source = symbol_source_open(&module->identity, -1, &(struct symbol_search){ 0 });
        symbol_source_resolve(module->source, &node->address, 1, receive, module);
        *id = places.count;
    }
    return places.items[*id - 1];
}

struct ringprof_stack host_name_stack(uint32_t node)
{
    if (!node || node >= nodes.count)
        return (struct ringprof_stack){ 0 };
    if (!nodes.items[node].whole.depth) {
        ARRAY(struct ringprof_frame) frames = { 0 };
        for (uint32_t at = node; at; at = nodes.items[at].parent) {
            struct ringprof_stack place = name_place(&nodes.items[at]);
            for (size_t i = 0; i < place.depth; i++)
                array_push(&frames, place.frames[i]);
        }
        nodes.items[node].whole = (struct ringprof_stack){ frames.count, frames.items };
    }
    return nodes.items[node].whole;
}
