/* container.h: the bytes around the records: a header, then chunks that together hold one zstd stream. */
#pragma once

#include <endian.h>
#include <isa-l/crc.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_MAGIC "\x89RPROF\r\n"

enum {
    CONTAINER_VERSION = 1,
    CONTAINER_WINDOW_LOG = 20,
    CONTAINER_MAX_WINDOW_LOG = 23,
    CHUNK_MAX_CONTENT = 256 << 10, /* What one chunk may expand to. */
    CHUNK_MAX_SIZE = 2 * CHUNK_MAX_CONTENT,
};

/* Numbers are little-endian. */
struct container_header {
    char magic[8];
    uint32_t version;
};

struct chunk_header {
    uint32_t size;
    uint32_t payload_crc;
    uint32_t header_crc; /* Without it, a damaged size would look like a file that was cut. */
};

static inline uint32_t chunk_crc(const void *data, size_t size)
{
    return htole32(crc32_gzip_refl(0, data, size));
}

static inline struct chunk_header chunk_header_for(const void *payload, size_t size)
{
    struct chunk_header header = { .size = htole32(size), .payload_crc = chunk_crc(payload, size) };
    header.header_crc = chunk_crc(&header, offsetof(struct chunk_header, header_crc));
    return header;
}
