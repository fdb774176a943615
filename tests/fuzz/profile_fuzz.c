/* Feeds the profile reader, and shows whatever it accepts in every view, export and diff. An input that
 * starts as a file does has its checksums put right; any other is taken for the records, and is compressed
 * here. */
#include "common/format/container.h"
#include "report/commands/commands.h"
#include "report/model/load.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

static void append(int fd, const void *data, size_t size)
{
    if (write(fd, data, size) != (ssize_t)size)
        abort();
}

static void append_chunk(int fd, const void *payload, size_t size)
{
    struct chunk_header header = chunk_header_for(payload, size);
    append(fd, &header, sizeof header);
    append(fd, payload, size);
}

static void write_file(int fd, const uint8_t *data, size_t size)
{
    struct chunk_header header;
    size_t at = sizeof(struct container_header);
    append(fd, data, at);
    for (; size - at >= sizeof header; at += sizeof header + le32toh(header.size)) {
        memcpy(&header, data + at, sizeof header);
        if (le32toh(header.size) > size - at - sizeof header)
            break;
        append_chunk(fd, data + at + sizeof header, le32toh(header.size));
    }
    append(fd, data + at, size - at);
}

/* In two chunks, so that a record spans them. */
static void write_records(int fd, const uint8_t *data, size_t size)
{
    static ZSTD_CCtx *zstd;
    static uint8_t payload[CHUNK_MAX_SIZE];
    zstd = zstd ? zstd : ZSTD_createCCtx();
    append(fd, CONTAINER_MAGIC "\1\0\0\0", sizeof(struct container_header));
    size_t half = size / 2;
    append_chunk(fd, payload, ZSTD_compressCCtx(zstd, payload, sizeof payload, data, half, 1));
    append_chunk(fd, payload, ZSTD_compressCCtx(zstd, payload, sizeof payload, data + half, size - half, 1));
}

static void show_metric(struct profile *profile, const struct options *options, FILE *out)
{
    struct stacks trees[GRANULARITY_COUNT];
    struct error err;
    bool ok = true;
    for (int granularity = 0; granularity < GRANULARITY_COUNT; granularity++)
        ok &= stacks_build(&trees[granularity], profile, &options->query, options->query.metric, granularity,
                           &err);
    if (ok && trees[PER_FUNCTION].total != trees[PER_LINE].total)
        abort();
    for (const struct view *view = views; ok && view->name; view++)
        if (view->show_metric && trees->total)
            view->show_metric(&trees[view->granularity], out);
    for (const struct diff_format *format = diff_formats; ok && format->name; format++) {
        struct comparison comparison;
        comparison_build(&comparison, trees, trees);
        format->write(&comparison, out);
        comparison_free(&comparison);
    }
    for (int granularity = 0; ok && granularity < GRANULARITY_COUNT; granularity++)
        stacks_keep_largest(&trees[granularity], options->query.rows);
    for (const struct format *format = formats; ok && format->name; format++)
        format->write(&trees[format->granularity], out);
    for (int granularity = 0; granularity < GRANULARITY_COUNT; granularity++)
        stacks_free(&trees[granularity]);
}

/* The input's size chooses the options, so that its bytes stay those of a profile. */
static void show(struct profile *profile, size_t choice)
{
    static FILE *out;
    out = out ? out : fopen("/dev/null", "we");
    struct options options = { .query = { .rows = choice % 3,
                                          .raw = choice % 5 == 0,
                                          .own = choice % 5 == 1,
                                          .from_ns = choice % 7 > 1 ? 0
                                                     : choice % 7   ? 500000000
                                                                    : 1500000000 } };
    struct error err;
    /* The fuzzer must not choose which files are opened. */
    array_each(module, &profile->modules)
        module->file = (struct symbol_module){ .path = "", .build_id = module->file.build_id };
    if (!profile_prepare(profile, &options.query, &err))
        return;
    for (const struct view *view = views; view->name; view++)
        if (view->show_profile)
            view->show_profile(profile, &options.query, out, &err);
    size_t count = 0;
    while (metrics[count].name)
        count++;
    for (size_t i = choice % 4; i < count; i += 4) {
        options.query.metric = &metrics[i];
        show_metric(profile, &options, out);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > CHUNK_MAX_CONTENT)
        return 0;
    int fd = memfd_create("profile", MFD_CLOEXEC);
    if (size >= sizeof(struct container_header) && data[0] == (uint8_t)CONTAINER_MAGIC[0])
        write_file(fd, data, size);
    else
        write_records(fd, data, size);

    struct profile profile;
    struct error err;
    profile_init(&profile);
    int copies = size % 11 ? 1 : 2; /* A second copy is merged with the first. */
    struct loader *loader = loader_create(&profile, copies);
    bool ok = true;
    while (ok && copies--)
        ok = lseek(fd, 0, SEEK_SET) == 0 && loader_read(loader, fd, "fuzz.rprof", false, &err);
    loader_finish(loader);
    if (ok)
        show(&profile, size);
    profile_free(&profile);
    close(fd);
    return 0;
}
