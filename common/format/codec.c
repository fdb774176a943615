#include "common/format/codec.h"

#include "common/base/system.h"

static uint64_t zigzag(uint64_t value)
{
    return (value << 1) ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t value)
{
    return (value >> 1) ^ -(value & 1);
}

ALWAYS_INLINE void put(byte_array *out, uint64_t value)
{
    array_reserve(out, out->count + LEB_MAX_SIZE);
    out->count += leb_store(out->items + out->count, value);
}

/* The number stored for a value. `previous` is the field's state, and `own_id` the id that the record takes.
 */
static uint64_t number_encode(enum field_coding coding, uint64_t value, uint64_t *previous, uint64_t own_id)
{
    uint64_t before = *previous;
    switch (coding) {
    case FIELD_DELTA:
        *previous = value;
        return zigzag(value - before);
    case FIELD_BACK:
        return value ? own_id - value : 0;
    case FIELD_FRESH:
        *previous = value > before ? value : before;
        return value == before + 1 ? 0 : value + 1;
    default:
        return value;
    }
}

ALWAYS_INLINE uint64_t number_decode(enum field_coding coding, uint64_t stored, uint64_t *previous,
                                     uint64_t own_id)
{
    switch (coding) {
    case FIELD_DELTA:
        return *previous += unzigzag(stored);
    case FIELD_BACK:
        return stored ? own_id - stored : 0;
    case FIELD_FRESH:
        stored = stored ? stored - 1 : *previous + 1;
        *previous = stored > *previous ? stored : *previous;
        return stored;
    default:
        return stored;
    }
}

static void put_bytes(byte_array *out, const struct bytes *bytes)
{
    put(out, bytes->size);
    if (!bytes->size)
        return;
    array_reserve(out, out->count + bytes->size);
    memcpy(out->items + out->count, bytes->data, bytes->size);
    out->count += bytes->size;
}

static void put_frames(byte_array *out, const struct record_name *name)
{
    size_t count = name->count < RECORD_MAX_FRAMES ? name->count : RECORD_MAX_FRAMES;
    put(out, count);
    for (const struct named_frame *frame = name->frames + (name->count - count); count--; frame++) {
        put(out, frame->function);
        put(out, frame->file);
        put(out, frame->line);
    }
}

/* All the nodes and then all the values, because like things side by side compress better. */
static void put_costs(byte_array *out, const struct record_costs *costs)
{
    put(out, costs->count);
    array_reserve(out, out->count + 2 * costs->count * LEB_MAX_SIZE);
    uint8_t *to = out->items + out->count;
    const struct cost *first = costs->costs, *end = first + costs->count;
    for (const struct cost *cost = first; cost < end; cost++)
        to += leb_store(to, cost->node - (cost > first ? cost[-1].node : 0));
    for (const struct cost *cost = first; cost < end; cost++)
        to += leb_store(to, zigzag(cost->value));
    out->count = to - out->items;
}

static void put_moments(byte_array *out, const struct record_costs *costs)
{
    const struct moment *moments = costs->moments;
    put(out, costs->moment_count);
    for (size_t i = 0; i < costs->moment_count; i++)
        put(out, moments[i].cost);
    for (size_t i = 0; i < costs->moment_count; i++)
        put(out, moments[i].start - (i ? moments[i - 1].start : 0));
    for (size_t i = 0; i < costs->moment_count; i++)
        put(out, moments[i].length);
}

static void put_field(struct codec *codec, const struct record *record, size_t index, byte_array *out)
{
    const struct field *field = &schemas[record->type].fields[index];
    const void *member = (const char *)record + field->offset;
    uint32_t *count = &codec->counts[record->type];
    if (field->coding == FIELD_BYTES) {
        put_bytes(out, member);
    } else if (field->coding == FIELD_FRAMES) {
        put_frames(out, member);
    } else if (field->coding == FIELD_COSTS) {
        put_costs(out, member);
    } else if (field->coding == FIELD_MOMENTS) {
        put_moments(out, member);
    } else {
        uint64_t value = *(const uint64_t *)member;
        put(out, number_encode(field->coding, value, &codec->previous[record->type][index], *count + 1));
        if (field->coding == FIELD_OWN_ID && value > *count)
            *count = value;
    }
}

void codec_encode(struct codec *codec, const struct record *record, byte_array *out)
{
    const struct schema *schema = &schemas[record->type];
    put(out, record->type);
    put(out, 0); /* Room for the size, which seldom needs a second byte. */
    size_t body = out->count;
    for (size_t i = 0; schema->fields[i].coding; i++)
        put_field(codec, record, i, out);
    codec->counts[record->type] += schema->numbered;

    uint8_t size[LEB_MAX_SIZE];
    size_t extra = leb_store(size, out->count - body) - 1;
    if (extra) {
        array_reserve(out, out->count + extra);
        memmove(out->items + body + extra, out->items + body, out->count - body);
        out->count += extra;
    }
    memcpy(out->items + body - 1, size, extra + 1);
}

/* Most numbers have one byte. */
ALWAYS_INLINE uint64_t take(struct cursor *in)
{
    return in->at != in->end && *in->at < 0x80 ? *in->at++ : cursor_leb(in, false);
}

static bool take_bytes(struct cursor *in, struct bytes *bytes)
{
    struct cursor taken = cursor_take(in, take(in));
    *bytes = (struct bytes){ taken.at, cursor_left(&taken) };
    return !in->failed;
}

static bool take_frames(struct codec *codec, struct cursor *in, struct record_name *name)
{
    name->count = take(in);
    if (name->count > RECORD_MAX_FRAMES)
        return false;
    name->frames = array_reserve(&codec->frames, name->count);
    for (size_t i = 0; i < name->count; i++) {
        uint64_t function = take(in), file = take(in);
        if (!function || function > codec->counts[RECORD_FUNCTION] || file > codec->counts[RECORD_STRING])
            return false;
        codec->frames.items[i] = (struct named_frame){ function, file, take(in) };
    }
    return !in->failed;
}

static bool take_costs(struct codec *codec, struct cursor *in, struct record_costs *costs)
{
    size_t count = costs->count = take(in);
    if (count > cursor_left(in) / 2)
        return false;
    costs->costs = array_reserve(&codec->costs, count);
    struct cursor own = *in; /* It stays in registers. */
    struct cost *first = codec->costs.items, *end = count ? first + count : first;
    uint32_t node = 0, nodes = codec->counts[RECORD_NODE];
    for (struct cost *cost = first; cost < end; cost++)
        if ((cost->node = node += take(&own)) > nodes)
            return false;
    for (struct cost *cost = first; cost < end; cost++)
        cost->value = (int64_t)unzigzag(take(&own));
    *in = own;
    return !in->failed;
}

static bool take_moments(struct codec *codec, struct cursor *in, struct record_costs *costs)
{
    size_t count = costs->moment_count = take(in);
    if (count > cursor_left(in) / 3)
        return false;
    struct moment *moments = array_reserve(&codec->moments, count);
    costs->moments = moments;
    for (size_t i = 0; i < count; i++)
        if ((moments[i].cost = take(in)) >= costs->count)
            return false;
    for (size_t i = 0; i < count; i++)
        moments[i].start = take(in) + (i ? moments[i - 1].start : 0);
    for (size_t i = 0; i < count; i++)
        moments[i].length = take(in);
    return !in->failed;
}

ALWAYS_INLINE bool take_field(struct codec *codec, struct cursor *in, struct record *record,
                              enum record_type type, size_t index)
{
    const struct field *field = &schemas[type].fields[index];
    void *member = (char *)record + field->offset;
    if (!cursor_left(in)) /* A field that the file lacks reads as zero. */
        return !field->required && field->coding != FIELD_OWN_ID;
    if (field->coding == FIELD_BYTES)
        return take_bytes(in, member);
    if (field->coding == FIELD_FRAMES)
        return take_frames(codec, in, member);
    if (field->coding == FIELD_COSTS)
        return take_costs(codec, in, member);
    if (field->coding == FIELD_MOMENTS)
        return take_moments(codec, in, member);

    uint64_t value = take(in), next_id = codec->counts[type] + 1;
    if (in->failed)
        return false;
    value = number_decode(field->coding, value, &codec->previous[type][index], next_id);
    *(uint64_t *)member = value;
    if (field->coding == FIELD_OWN_ID) {
        codec->counts[type] += value == next_id;
        return value && value <= next_id;
    }
    if (field->refers)
        return value <= codec->counts[field->refers] && (value || !field->required);
    return !field->bits || !(value >> field->bits);
}

ALWAYS_INLINE bool take_record(struct codec *codec, struct cursor body, struct record *record,
                               enum record_type type, struct error *err)
{
    const struct schema *schema = &schemas[type];
    *record = codec->blank;
    record->type = type;
#pragma GCC unroll 2
    for (size_t i = 0; schema->fields[i].coding; i++)
        if (!take_field(codec, &body, record, type, i))
            return error_set(err, "field %zu of a %s record is wrong", i + 1, schema->name);
    codec->counts[type] += schema->numbered;
    if (schema->max_count && codec->counts[type] > schema->max_count)
        return error_set(err, "it has more %s records than the limit of %u", schema->name, schema->max_count);
    return true;
}

/* Apart, so that the decoding of a node needs no frame. */
__attribute__((noinline)) static bool take_any_record(struct codec *codec, const uint8_t *body, size_t size,
                                                      struct record *record, enum record_type type,
                                                      struct error *err)
{
    return take_record(codec, cursor_over(body, size), record, type, err);
}

enum decoded codec_decode(struct codec *codec, struct cursor *in, struct record *record, struct error *err)
{
    for (;;) {
        struct cursor body = *in;
        uint64_t type = take(&body), size = body.failed ? 0 : take(&body);
        if (body.failed && !cursor_left(&body))
            return DECODED_NEED_MORE;
        if (body.failed || !type || size > RECORD_MAX_SIZE) {
            error_set(err, "a record has no type, or is larger than the limit of %d MiB",
                      RECORD_MAX_SIZE >> 20);
            return DECODED_DAMAGED;
        }
        if (size > cursor_left(&body))
            return DECODED_NEED_MORE;
        in->at = body.end = body.at + size;
        if (type == RECORD_NODE) /* Most are. */
            return take_record(codec, body, record, RECORD_NODE, err) ? DECODED_RECORD : DECODED_DAMAGED;
        if (type < RECORD_TYPE_COUNT)
            return take_any_record(codec, body.at, size, record, type, err) ? DECODED_RECORD
                                                                            : DECODED_DAMAGED;
    }
}

void codec_free(struct codec *codec)
{
    array_free(&codec->costs);
    array_free(&codec->moments);
    array_free(&codec->frames);
}
