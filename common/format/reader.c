#include "common/format/reader.h"

#include "common/format/codec.h"
#include "common/format/container.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

/* A small file must not be able to ask for much memory or time. */
enum { FREE_CONTENT = 16 << 20, MAX_EXPANSION = 1000 };

typedef ARRAY(uint16_t) depth_array;

struct profile_reader {
    int fd;
    uint64_t position, chunk_position, content_size;
    struct codec codec;
    ZSTD_DCtx *zstd;
    byte_array chunk, content;
    struct cursor unread; /* In `content`. */
    depth_array node_depths, timer_depths;
};

struct profile_reader *profile_reader_create(int fd)
{
    struct profile_reader *reader = xcalloc(1, sizeof *reader);
    reader->fd = fd;
    reader->zstd = ZSTD_createDCtx();
    if (!reader->zstd)
        xmalloc_failed(0);
    ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, CONTAINER_MAX_WINDOW_LOG);
    array_reserve(&reader->content, CHUNK_MAX_CONTENT);
    reader->unread = cursor_over(reader->content.items, 0);
    return reader;
}

void profile_reader_destroy(struct profile_reader *reader)
{
    if (!reader)
        return;
    ZSTD_freeDCtx(reader->zstd);
    codec_free(&reader->codec);
    array_free(&reader->chunk);
    array_free(&reader->content);
    array_free(&reader->node_depths);
    array_free(&reader->timer_depths);
    free(reader);
}

uint64_t profile_reader_position(const struct profile_reader *reader)
{
    return reader->position;
}

static enum profile_read fail(struct error *err, const char *why)
{
    error_set(err, "%s", why);
    return PROFILE_FAILED;
}

static enum profile_read damaged(const struct profile_reader *reader, struct error *err, const char *why)
{
    struct error reason; /* `why` may be the message itself. */
    error_set(&reason, "damaged in the chunk at byte %" PRIu64 ": %s", reader->chunk_position, why);
    return fail(err, reason.message);
}

static enum profile_read read_all(struct profile_reader *reader, void *to, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(reader->fd, (char *)to + done, size - done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? fail(err, strerror(errno)) : PROFILE_EOF;
        done += got;
        reader->position += got;
    }
    return PROFILE_RECORD;
}

static enum profile_read read_header(struct profile_reader *reader, struct error *err)
{
    struct container_header header;
    enum profile_read result = read_all(reader, &header, sizeof header, err);
    if (result == PROFILE_FAILED)
        return result;
    if (!reader->position)
        return fail(err, "not a ringprof profile: the file is empty");
    size_t known = reader->position < sizeof header.magic ? reader->position : sizeof header.magic;
    if (memcmp(header.magic, CONTAINER_MAGIC, known) != 0)
        return fail(err, "not a ringprof profile");
    if (result == PROFILE_RECORD && le32toh(header.version) != CONTAINER_VERSION) {
        error_set(err, "the profile has format version %" PRIu32 ", and this ringprof reads version %d%s",
                  le32toh(header.version), CONTAINER_VERSION, header.version ? ": use a newer ringprof" : "");
        return PROFILE_FAILED;
    }
    return result;
}

/* Appends the chunk's content to what is still unread. */
static enum profile_read expand_chunk(struct profile_reader *reader, struct error *err)
{
    size_t kept = cursor_left(&reader->unread);
    if (reader->unread.at != reader->content.items)
        memmove(reader->content.items, reader->unread.at, kept);
    array_reserve(&reader->content, kept + CHUNK_MAX_CONTENT + 1);
    ZSTD_inBuffer in = { reader->chunk.items, reader->chunk.count, 0 };
    ZSTD_outBuffer out = { reader->content.items + kept, CHUNK_MAX_CONTENT + 1, 0 };
    while (in.pos < in.size && out.pos < out.size) {
        size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
        if (ZSTD_isError(result))
            return damaged(reader, err, ZSTD_getErrorName(result));
    }
    reader->unread = cursor_over(reader->content.items, kept + out.pos);
    reader->content_size += out.pos;
    if (out.pos == out.size || reader->content_size > FREE_CONTENT + MAX_EXPANSION * reader->position)
        return damaged(reader, err, "it expands to more than the limit");
    return PROFILE_RECORD;
}

static enum profile_read read_chunk(struct profile_reader *reader, struct error *err)
{
    enum profile_read result = reader->position ? PROFILE_RECORD : read_header(reader, err);
    reader->chunk_position = reader->position;
    struct chunk_header header;
    if (result != PROFILE_RECORD ||
        (result = read_all(reader, &header, sizeof header, err)) != PROFILE_RECORD)
        return result;
    size_t size = le32toh(header.size);
    if (header.header_crc != chunk_crc(&header, offsetof(struct chunk_header, header_crc)) ||
        size > CHUNK_MAX_SIZE)
        return damaged(reader, err, "its header is wrong");
    array_reserve(&reader->chunk, size);
    reader->chunk.count = size;
    if ((result = read_all(reader, reader->chunk.items, size, err)) != PROFILE_RECORD)
        return result;
    if (header.payload_crc != chunk_crc(reader->chunk.items, size))
        return damaged(reader, err, "its checksum is wrong");
    return expand_chunk(reader, err);
}

static bool descend(depth_array *depths, uint64_t parent)
{
    unsigned depth = parent ? depths->items[parent - 1] + 1 : 1;
    array_push(depths, depth);
    return depth <= PROFILE_MAX_DEPTH;
}

/* What the schema cannot say. */
static bool check_record(struct profile_reader *reader, const struct record *record, struct error *err)
{
    if (!reader->codec.counts[RECORD_RECORDING])
        return error_set(err, "it does not begin with a recording record");
    if ((record->type == RECORD_NODE && !descend(&reader->node_depths, record->node.parent)) ||
        (record->type == RECORD_TIMER && !descend(&reader->timer_depths, record->timer.parent)))
        return error_set(err, "a %s is deeper than the limit of %d", schemas[record->type].name,
                         PROFILE_MAX_DEPTH);
    if (record->type == RECORD_PROCESS && record->process.parent >= record->process.id)
        return error_set(err, "a process comes before its parent");
    if (record->type == RECORD_SLICE && record->slice.end_ns < record->slice.start_ns)
        return error_set(err, "a slice ends before it starts");
    return true;
}

enum profile_read profile_reader_next(struct profile_reader *reader, struct record *record, struct error *err)
{
    for (;;) {
        enum decoded decoded = codec_decode(&reader->codec, &reader->unread, record, err);
        if (decoded == DECODED_RECORD && check_record(reader, record, err))
            return PROFILE_RECORD;
        if (decoded != DECODED_NEED_MORE)
            return damaged(reader, err, err->message);
        enum profile_read result = read_chunk(reader, err);
        if (result != PROFILE_RECORD)
            return result;
    }
}
