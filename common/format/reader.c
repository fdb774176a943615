#include "common/format/reader.h"

#include "common/format/codec.h"
#include "common/format/container.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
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
    struct error failure; /* Why a step returned false. Empty if the file has only ended. */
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

static bool damaged(struct profile_reader *reader, const char *why)
{
    return error_set(&reader->failure, "damaged in the chunk at byte %" PRIu64 ": %s", reader->chunk_position,
                     why);
}

static bool read_all(struct profile_reader *reader, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, (char *)to + done, size - done));
        if (got <= 0)
            return got ? error_set(&reader->failure, "%s", strerror(errno)) : false;
        done += got;
        reader->position += got;
    }
    return true;
}

static bool read_header(struct profile_reader *reader)
{
    struct container_header header;
    bool is_whole = read_all(reader, &header, sizeof header);
    if (reader->failure.message[0])
        return false;
    if (!reader->position)
        return error_set(&reader->failure, "not a ringprof profile: the file is empty");
    if (memcmp(header.magic, CONTAINER_MAGIC, MIN(reader->position, sizeof header.magic)) != 0)
        return error_set(&reader->failure, "not a ringprof profile");
    if (is_whole && le32toh(header.version) != CONTAINER_VERSION)
        return error_set(&reader->failure,
                         "the profile has format version %" PRIu32 ", and this ringprof reads version %d%s",
                         le32toh(header.version), CONTAINER_VERSION,
                         header.version ? ": use a newer ringprof" : "");
    return is_whole;
}

/* Appends the chunk's content to what is still unread. */
static bool expand_chunk(struct profile_reader *reader, ZSTD_inBuffer in)
{
    size_t kept = cursor_left(&reader->unread);
    if (reader->unread.at != reader->content.items)
        memmove(reader->content.items, reader->unread.at, kept);
    array_reserve(&reader->content, kept + CHUNK_MAX_CONTENT + 1);
    ZSTD_outBuffer out = { reader->content.items + kept, CHUNK_MAX_CONTENT + 1, 0 };
    while (in.pos < in.size && out.pos < out.size) {
        size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
        if (ZSTD_isError(result))
            return damaged(reader, ZSTD_getErrorName(result));
    }
    reader->unread = cursor_over(reader->content.items, kept + out.pos);
    reader->content_size += out.pos;
    if (out.pos == out.size || reader->content_size > FREE_CONTENT + MAX_EXPANSION * reader->position)
        return damaged(reader, "it expands to more than the limit");
    return true;
}

static bool read_chunk(struct profile_reader *reader)
{
    if (!reader->position && !read_header(reader))
        return false;
    reader->chunk_position = reader->position;
    struct chunk_header header;
    if (!read_all(reader, &header, sizeof header))
        return false;
    size_t size = le32toh(header.size);
    if (header.header_crc != chunk_crc(&header, offsetof(struct chunk_header, header_crc)) ||
        size > CHUNK_MAX_SIZE)
        return damaged(reader, "its header is wrong");
    array_reserve(&reader->chunk, size);
    if (!read_all(reader, reader->chunk.items, size))
        return false;
    if (header.payload_crc != chunk_crc(reader->chunk.items, size))
        return damaged(reader, "its checksum is wrong");
    return expand_chunk(reader, (ZSTD_inBuffer){ reader->chunk.items, size, 0 });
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
    for (bool goes_on = true; goes_on;) {
        enum decoded decoded = codec_decode(&reader->codec, &reader->unread, record, err);
        if (decoded == DECODED_RECORD && check_record(reader, record, err))
            return PROFILE_RECORD;
        goes_on = decoded == DECODED_NEED_MORE ? read_chunk(reader) : damaged(reader, err->message);
    }
    if (!reader->failure.message[0])
        return PROFILE_EOF;
    *err = reader->failure;
    return PROFILE_FAILED;
}
