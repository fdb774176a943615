#include "report/exports/protobuf.h"

#include "report/text/terminal.h"

#include <isa-l/igzip_lib.h>

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, CHUNK_BYTES = 1 << 18 };

static void put_field(message *to, unsigned field, unsigned wire_type, uint64_t value, size_t more)
{
    array_reserve(to, to->count + 1 + LEB_MAX_SIZE + more);
    to->items[to->count++] = field << 3 | wire_type;
    to->count += leb_store(to->items + to->count, value);
}

void message_integer(message *to, unsigned field, uint64_t value)
{
    if (value)
        put_field(to, field, WIRE_VARINT, value, 0);
}

void message_integers(message *to, unsigned field, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_field(to, field, WIRE_VARINT, values[i], 0);
}

void message_bytes(message *to, unsigned field, const void *data, size_t size)
{
    put_field(to, field, WIRE_BYTES, size, size);
    if (size)
        memcpy(to->items + to->count, data, size);
    to->count += size;
}

void message_nest(message *to, unsigned field, message *inner)
{
    message_bytes(to, field, inner->items, inner->count);
    inner->count = 0;
}

struct gzip {
    struct isal_zstream stream;
    FILE *out;
    uint8_t workspace[ISAL_DEF_LVL1_DEFAULT] __attribute__((aligned(16)));
    uint8_t output[CHUNK_BYTES];
};

struct gzip *gzip_create(FILE *out)
{
    struct gzip *gzip = xcalloc(1, sizeof *gzip);
    isal_deflate_init(&gzip->stream);
    gzip->stream.gzip_flag = IGZIP_GZIP;
    gzip->stream.level = 1;
    gzip->stream.level_buf = gzip->workspace;
    gzip->stream.level_buf_size = sizeof gzip->workspace;
    gzip->out = out;
    return gzip;
}

static void compress_pending(struct gzip *gzip, message *pending)
{
    struct isal_zstream *stream = &gzip->stream;
    stream->next_in = pending->items;
    stream->avail_in = pending->count;
    do {
        stream->next_out = gzip->output;
        stream->avail_out = sizeof gzip->output;
        if (isal_deflate(stream) != COMP_OK) { /* It refuses only settings, and no input changes those. */
            say("cannot compress the output");
            exit(EXIT_FAILURE);
        }
        fwrite_unlocked(gzip->output, 1, sizeof gzip->output - stream->avail_out, gzip->out);
    } while (stream->end_of_stream ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0);
    pending->count = 0;
}

void gzip_drain(struct gzip *gzip, message *pending)
{
    if (pending->count >= CHUNK_BYTES)
        compress_pending(gzip, pending);
}

void gzip_finish(struct gzip *gzip, message *pending)
{
    gzip->stream.end_of_stream = 1;
    compress_pending(gzip, pending);
    free(gzip);
}
