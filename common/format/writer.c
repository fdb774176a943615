#include "common/format/writer.h"

#include "common/format/codec.h"
#include "common/format/container.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

enum { COSTS_PER_RECORD = 1 << 16 };

struct profile_writer {
    int fd;
    int error; /* The errno of the first failed write. */
    struct codec codec;
    byte_array pending, chunk;
    ZSTD_CCtx *zstd;
};

static void write_all(struct profile_writer *writer, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !writer->error;) {
        ssize_t written = write(writer->fd, (const char *)data + done, size - done);
        if (written > 0)
            done += written;
        else if (!written || errno != EINTR)
            writer->error = written ? errno : ENOSPC;
    }
}

struct profile_writer *profile_writer_create(int fd)
{
    struct profile_writer *writer = xcalloc(1, sizeof *writer);
    writer->fd = fd;
    writer->zstd = ZSTD_createCCtx();
    if (!writer->zstd)
        xmalloc_failed(0);
    /* Small tables, because every run pays for clearing them. */
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, 3);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, CONTAINER_WINDOW_LOG);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, 15);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_chainLog, 14);

    struct container_header header = { .version = htole32(CONTAINER_VERSION) };
    memcpy(header.magic, CONTAINER_MAGIC, sizeof header.magic);
    write_all(writer, &header, sizeof header);
    return writer;
}

void profile_writer_destroy(struct profile_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->zstd);
    codec_free(&writer->codec);
    array_free(&writer->pending);
    array_free(&writer->chunk);
    free(writer);
}

static void write_chunk(struct profile_writer *writer, const uint8_t *content, size_t size)
{
    struct chunk_header header;
    size_t room = ZSTD_compressBound(size);
    array_reserve(&writer->chunk, sizeof header + room);
    ZSTD_inBuffer in = { content, size, 0 };
    ZSTD_outBuffer out = { writer->chunk.items + sizeof header, room, 0 };
    if (ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush)) {
        writer->error = ENOMEM;
        return;
    }
    header = chunk_header_for(out.dst, out.pos);
    memcpy(writer->chunk.items, &header, sizeof header);
    write_all(writer, writer->chunk.items, sizeof header + out.pos);
}

static void write_pending(struct profile_writer *writer)
{
    for (size_t done = 0; done < writer->pending.count && !writer->error; done += CHUNK_MAX_CONTENT)
        write_chunk(writer, writer->pending.items + done,
                    MIN(writer->pending.count - done, CHUNK_MAX_CONTENT));
    writer->pending.count = 0;
}

/* Costs add up, so a long list can be stored as several records that each stay below the size limit. */
static void put_costs(struct profile_writer *writer, const struct record *whole)
{
    struct record part = *whole;
    if (whole->costs.count > COSTS_PER_RECORD)
        part.costs.moment_count = 0;
    for (size_t done = 0; done < whole->costs.count; done += part.costs.count) {
        part.costs.costs = whole->costs.costs + done;
        part.costs.count = MIN(whole->costs.count - done, COSTS_PER_RECORD);
        codec_encode(&writer->codec, &part, &writer->pending);
    }
}

uint32_t profile_writer_put(struct profile_writer *writer, const struct record *record)
{
    if (record->type == RECORD_COSTS)
        put_costs(writer, record);
    else
        codec_encode(&writer->codec, record, &writer->pending);
    if (writer->pending.count >= CHUNK_MAX_CONTENT / 2)
        write_pending(writer);
    return schemas[record->type].numbered ? writer->codec.counts[record->type] : 0;
}

bool profile_writer_flush(struct profile_writer *writer, struct error *err)
{
    write_pending(writer);
    return !writer->error || error_set(err, "cannot write the profile: %s", strerror(writer->error));
}
