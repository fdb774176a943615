#include "common/base/array.h"
#include "common/format/container.h"
#include "common/format/reader.h"
#include "common/format/schema.h"
#include "common/format/writer.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#define PUT(writer, kind, member, ...) \
    profile_writer_put(writer, &(struct record){ .type = RECORD_##kind, .member = { __VA_ARGS__ } })

static int fd;
static struct error err;

static struct profile_writer *start(void)
{
    fd = fileno(tmpfile());
    struct profile_writer *writer = profile_writer_create(fd);
    PUT(writer, RECORDING, recording, .modes = MODE_TIME);
    return writer;
}

static struct profile_reader *finish(struct profile_writer *writer)
{
    ck_assert(!writer || profile_writer_flush(writer, &err));
    profile_writer_destroy(writer);
    lseek(fd, 0, SEEK_SET);
    return profile_reader_create(fd);
}

static enum profile_read read_to_end(struct profile_reader *reader, struct record *last)
{
    struct record record;
    enum profile_read result;
    while ((result = profile_reader_next(reader, &record, &err)) == PROFILE_RECORD)
        *last = record;
    profile_reader_destroy(reader);
    return result;
}

static void assert_refused(struct profile_writer *writer, const char *reason)
{
    ck_assert_int_eq(read_to_end(finish(writer), &(struct record){ 0 }), PROFILE_FAILED);
    ck_assert_msg(strstr(err.message, reason), "%s", err.message);
}

static uint64_t random_bits(unsigned bits)
{
    return ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) >> (64 - bits + lrand48() % bits);
}

/* Any valid record of a type that holds only numbers. */
static struct record random_record(enum record_type type, const uint32_t *counts)
{
    struct record record;
    memset(&record, 0, sizeof record);
    record.type = type;
    for (const struct field *field = schemas[type].fields; field->coding; field++) {
        uint64_t *value = (uint64_t *)((char *)&record + field->offset);
        *value = field->refers
                     ? field->required + (uint64_t)lrand48() % (counts[field->refers] + !field->required)
                     : random_bits(field->bits ? field->bits : 64);
    }
    return record;
}

START_TEST(numbers_come_back_through_every_coding_and_many_chunks)
{
    enum { COUNT = 100000 };
    static const enum record_type types[] = { RECORD_LOCATION, RECORD_NODE, RECORD_FUNCTION, RECORD_MEMORY,
                                              RECORD_PEAK };
    static struct record written[COUNT];
    uint32_t counts[RECORD_TYPE_COUNT] = { [RECORD_PROCESS] = 1, [RECORD_MODULE] = 1, [RECORD_STRING] = 1 };
    struct profile_writer *writer = start();
    PUT(writer, PROCESS, process, .id = 1);
    PUT(writer, MODULE, module, .path = { "a", 1 });
    PUT(writer, STRING, string, .text = { "b", 1 });
    srand48(1);
    for (size_t i = 0; i < COUNT; i++) {
        enum record_type type = types[i ? lrand48() % COUNT_OF(types) : 0];
        written[i] = random_record(type, counts);
        if (profile_writer_put(writer, &written[i]) != (counts[type] += schemas[type].numbered))
            ck_abort_msg("record %zu got the wrong id", i);
    }
    ck_assert_msg(lseek(fd, 0, SEEK_CUR) > CHUNK_MAX_CONTENT, "nothing was written before the flush");

    struct profile_reader *reader = finish(writer);
    struct record record;
    for (long i = -4; i < COUNT; i++)
        if (profile_reader_next(reader, &record, &err) != PROFILE_RECORD ||
            (i >= 0 && record.type != written[i].type) ||
            (i >= 0 && memcmp(&record.memory, &written[i].memory, sizeof record.memory) != 0))
            ck_abort_msg("record %ld differs: %s", i, err.message);
    ck_assert_int_eq(read_to_end(reader, &record), PROFILE_EOF);
}
END_TEST

START_TEST(a_long_list_of_costs_keeps_every_value)
{
    enum { COUNT = 200000 };
    static struct cost costs[COUNT];
    struct profile_writer *writer = start();
    PUT(writer, LOCATION, location, 0);
    for (int64_t i = 0; i < COUNT; i++)
        costs[i] = (struct cost){ PUT(writer, NODE, node, .location = 1), i % 2 ? -i * i : INT64_MAX - i };
    PUT(writer, COSTS, costs, .column = COLUMN_LIVE, .count = COUNT, .costs = costs);

    struct profile_reader *reader = finish(writer);
    size_t seen = 0;
    for (struct record record; profile_reader_next(reader, &record, &err) == PROFILE_RECORD;)
        for (size_t i = 0; record.type == RECORD_COSTS && i < record.costs.count; i++, seen++)
            if (record.costs.costs[i].node != costs[seen].node ||
                record.costs.costs[i].value != costs[seen].value)
                ck_abort_msg("cost %zu differs", seen);
    ck_assert_uint_eq(seen, COUNT);
    profile_reader_destroy(reader);
}
END_TEST

START_TEST(moments_come_back_and_must_be_of_a_cost)
{
    static const struct cost costs[] = { { 0, 1 }, { 0, 2 } };
    static const struct moment moments[] = { { 1, 1000000, 0 }, { 0, 1000000, 300 }, { 2, 1000001, 0 } };
    struct profile_writer *writer = start();
    PUT(writer, COSTS, costs, .count = 2, .costs = costs, .moment_count = 2, .moments = moments);
    PUT(writer, COSTS, costs, .count = 2, .costs = costs, .moment_count = 3, .moments = moments);
    struct profile_reader *reader = finish(writer);
    struct record record;
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(profile_reader_next(reader, &record, &err), PROFILE_RECORD);
    ck_assert_uint_eq(record.costs.moment_count, 2);
    for (int i = 0; i < 2; i++) {
        const struct moment *read = &record.costs.moments[i];
        ck_assert(read->cost == moments[i].cost && read->start == moments[i].start &&
                  read->length == moments[i].length);
    }
    ck_assert_int_eq(read_to_end(reader, &record), PROFILE_FAILED);
}
END_TEST

START_TEST(every_field_that_holds_an_id_is_checked)
{
    static const struct cost no_cost;
    for (enum record_type type = RECORD_PROCESS; type < RECORD_TYPE_COUNT; type++) {
        for (const struct field *bad = schemas[type].fields; bad->coding; bad++) {
            if (!bad->refers && bad->coding != FIELD_OWN_ID)
                continue;
            struct profile_writer *writer = start();
            PUT(writer, PROCESS, process, .id = 1);
            PUT(writer, THREAD, thread, .id = 1, .process = 1);
            PUT(writer, LOCATION, location, 0);
            PUT(writer, NODE, node, .location = 1);
            struct record record;
            memset(&record, 0, sizeof record);
            record.type = type;
            for (const struct field *field = schemas[type].fields; field->coding; field++)
                if (field == bad || field->required || field->coding == FIELD_OWN_ID)
                    *(uint64_t *)((char *)&record + field->offset) = field == bad ? 3 : 1;
            if (type == RECORD_COSTS) { /* An empty list is not written. */
                record.costs.count = 1;
                record.costs.costs = &no_cost;
            }
            profile_writer_put(writer, &record);
            char *reason =
                text_format("field %td of a %s record", bad - schemas[type].fields + 1, schemas[type].name);
            assert_refused(writer, reason);
            free(reason);
        }
    }
}
END_TEST

START_TEST(stacks_may_be_as_deep_as_the_limit_and_no_deeper)
{
    for (int extra = 0; extra < 2; extra++) {
        struct profile_writer *writer = start();
        PUT(writer, LOCATION, location, 0);
        for (int depth = 0; depth < PROFILE_MAX_DEPTH + extra; depth++)
            PUT(writer, NODE, node, .parent = depth, .location = 1);
        if (extra)
            assert_refused(writer, "deeper than the limit");
        else
            ck_assert_int_eq(read_to_end(finish(writer), &(struct record){ 0 }), PROFILE_EOF);
    }
}
END_TEST

START_TEST(a_small_file_cannot_expand_without_bound)
{
    static char zeros[1 << 20];
    struct profile_writer *writer = start();
    for (int i = 0; i < 100; i++)
        PUT(writer, STRING, string, .text = { zeros, sizeof zeros });
    assert_refused(writer, "expands to more than the limit");
}
END_TEST

/* A file of one chunk, with right checksums. */
static void write_payload(const void *payload, size_t size)
{
    struct chunk_header header = chunk_header_for(payload, size);
    profile_writer_destroy(start());
    ck_assert(write(fd, &header, sizeof header) > 0 && write(fd, payload, size) > 0);
}

static void write_records(const uint8_t *records, size_t size)
{
    uint8_t payload[64];
    write_payload(payload, ZSTD_compress(payload, sizeof payload, records, size, 1));
}

START_TEST(records_that_no_writer_makes_are_refused)
{
#define CASE(reason, ...)                                           \
    {                                                               \
        reason, { __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }) \
    }
    static const struct {
        const char *reason;
        uint8_t bytes[16];
        size_t size;
    } cases[] = {
        CASE("does not begin with a recording", RECORD_END, 0),
        CASE("more recording records than the limit", RECORD_RECORDING, 0, RECORD_RECORDING, 0),
        CASE("has no type", RECORD_RECORDING, 0, 0, 0),
        CASE("larger than the limit", RECORD_RECORDING, 0xff, 0xff, 0xff, 0xff, 0x7f),
        CASE("comes before its parent", RECORD_RECORDING, 0, RECORD_PROCESS, 2, 1, 1),
        CASE("ends before it starts", RECORD_RECORDING, 0, RECORD_SLICE, 2, 4, 2),
        CASE("field 1 of a string record", RECORD_RECORDING, 0, RECORD_STRING, 2, 5, 'a'),
        CASE("field 5 of a costs record", RECORD_RECORDING, 0, RECORD_COSTS, 6, 0, 0, 0, 0, 99, 0),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_records(cases[i].bytes, cases[i].size);
        assert_refused(NULL, cases[i].reason);
    }
    write_payload("not zstd", 8);
    assert_refused(NULL, "damaged in the chunk at byte 12");
}
END_TEST

START_TEST(unknown_records_and_fields_are_skipped_and_missing_fields_are_zero)
{
    static const uint8_t records[] = { RECORD_RECORDING, 1, 7, 99, 2, 1, 2, RECORD_END, 3, 42, 5, 6 };
    write_records(records, sizeof records);
    struct profile_reader *reader = finish(NULL);
    struct record record;
    ck_assert_int_eq(profile_reader_next(reader, &record, &err), PROFILE_RECORD);
    ck_assert(record.recording.start_unix_ns == 7 && !record.recording.modes && !record.recording.host.size);
    ck_assert_int_eq(read_to_end(reader, &record), PROFILE_EOF);
    ck_assert(record.type == RECORD_END && record.end.time_ns == 42);
}
END_TEST

START_TEST(every_prefix_opens_and_every_changed_byte_is_noticed)
{
    struct profile_writer *writer = start();
    for (int i = 0; i < 3; i++) {
        PUT(writer, SLICE, slice, .start_ns = i, .end_ns = i + 1);
        ck_assert(profile_writer_flush(writer, &err));
    }
    profile_writer_destroy(writer);
    struct record last;
    for (off_t at = lseek(fd, 0, SEEK_END) - 1; at >= 0; at--) {
        uint8_t byte;
        ck_assert(pread(fd, &byte, 1, at) == 1 && pwrite(fd, &(uint8_t){ byte ^ 0x10 }, 1, at) == 1);
        ck_assert_int_eq(read_to_end(finish(NULL), &last), PROFILE_FAILED);
        ck_assert(pwrite(fd, &byte, 1, at) == 1);
    }
    for (off_t size = lseek(fd, 0, SEEK_END); size > 0; size--) {
        ck_assert_int_eq(ftruncate(fd, size), 0);
        ck_assert_int_eq(read_to_end(finish(NULL), &last), PROFILE_EOF);
    }
}
END_TEST

START_TEST(a_failed_write_fails_every_flush)
{
    int full = open("/dev/full", O_WRONLY);
    struct profile_writer *writer = profile_writer_create(full);
    ck_assert(!profile_writer_flush(writer, &err) && !profile_writer_flush(writer, &err));
    ck_assert_ptr_nonnull(strstr(err.message, "No space left"));
    profile_writer_destroy(writer);
}
END_TEST

TEST_SUITE("codec", numbers_come_back_through_every_coding_and_many_chunks,
           a_long_list_of_costs_keeps_every_value, moments_come_back_and_must_be_of_a_cost,
           every_field_that_holds_an_id_is_checked, stacks_may_be_as_deep_as_the_limit_and_no_deeper,
           a_small_file_cannot_expand_without_bound, records_that_no_writer_makes_are_refused,
           unknown_records_and_fields_are_skipped_and_missing_fields_are_zero,
           every_prefix_opens_and_every_changed_byte_is_noticed, a_failed_write_fails_every_flush)
