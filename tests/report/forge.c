/* forge: writes a profile on stdout from numbers on stdin, for forge.py. A record is its type and then its
 * fields in the schema's order; bytes, frames, costs and moments are a count and then their numbers. Type 0
 * flushes.
 */
#include "common/base/array.h"
#include "common/format/schema.h"
#include "common/format/writer.h"

#include <stdio.h>
#include <unistd.h>

static uint64_t next_number(void)
{
    uint64_t number = 0;
    for (int digit; (digit = getchar_unlocked()) >= '0';)
        number = number * 10 + (digit - '0');
    return number;
}

/* Returns what it allocated. */
static void *read_field(const struct field *field, struct record *record)
{
    void *member = (char *)record + field->offset;
    uint64_t number = next_number();
    if (field->coding == FIELD_BYTES) {
        char *data = xmalloc(number);
        for (size_t i = 0; i < number; i++)
            data[i] = (char)next_number();
        *(struct bytes *)member = (struct bytes){ data, number };
        return data;
    }
    if (field->coding == FIELD_FRAMES) {
        struct named_frame *frames = XNEWVEC(struct named_frame, number);
        for (size_t i = 0; i < number; i++) {
            frames[i].function = next_number();
            frames[i].file = next_number();
            frames[i].line = next_number();
        }
        record->name.count = number;
        record->name.frames = frames;
        return frames;
    }
    if (field->coding == FIELD_COSTS) {
        struct cost *costs = XNEWVEC(struct cost, number);
        for (size_t i = 0; i < number; i++) {
            costs[i].node = next_number();
            costs[i].value = (int64_t)next_number();
        }
        record->costs.count = number;
        record->costs.costs = costs;
        return costs;
    }
    if (field->coding == FIELD_MOMENTS) {
        struct moment *moments = XNEWVEC(struct moment, number);
        for (size_t i = 0; i < number; i++) {
            moments[i].cost = next_number();
            moments[i].start = next_number();
            moments[i].length = next_number();
        }
        record->costs.moment_count = number;
        record->costs.moments = moments;
        return moments;
    }
    *(uint64_t *)member = number;
    return NULL;
}

int main(void)
{
    struct profile_writer *writer = profile_writer_create(STDOUT_FILENO);
    struct error err;
    bool ok = true;
    while (ok && !feof(stdin)) {
        struct record record = { .type = next_number() };
        void *allocated[SCHEMA_MAX_FIELDS] = { 0 };
        for (size_t i = 0; schemas[record.type].fields[i].coding; i++)
            allocated[i] = read_field(&schemas[record.type].fields[i], &record);
        if (record.type)
            profile_writer_put(writer, &record);
        else
            ok = profile_writer_flush(writer, &err);
        for (size_t i = 0; i < SCHEMA_MAX_FIELDS; i++)
            free(allocated[i]);
    }
    profile_writer_destroy(writer);
    return !ok;
}
