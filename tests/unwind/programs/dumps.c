/* dumps.c: generates, moves and replaces code, and describes it in a jitdump file. Its argument says how:
 * "direct", "buffered" until the end, or with times from a "counter". */
#include "tests/unwind/programs/generate.h"

#include <fcntl.h>

static FILE *dump;
static const char *way;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static void begin_record(uint32_t kind, size_t size)
{
    PUT(uint32_t, kind, 16 + size);
    PUT(uint64_t, strcmp(way, "counter") == 0 ? 7 : clock_us(CLOCK_MONOTONIC) * 1000);
}

static void end_record(void)
{
    if (strcmp(way, "buffered") != 0)
        fflush(dump);
}

static void load(const uint8_t *code, const char *name, uint32_t line)
{
    static const char file[] = "script.toy";
    begin_record(2, 16 + 3 * (16 + sizeof file));
    PUT(uint64_t, (uintptr_t)code, 3);
    for (uint32_t i = 0; i < 3; i++) { /* The call is on the second. */
        PUT(uint64_t, (uintptr_t)code + i * (CALL_OFFSET - 1));
        PUT(uint32_t, line - 1 + i, 0);
        fwrite(file, sizeof file, 1, dump);
    }
    begin_record(0, 40 + strlen(name) + 1 + CODE_BYTES);
    PUT(uint64_t, 0, (uintptr_t)code, (uintptr_t)code, CODE_BYTES, line);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, CODE_BYTES, 1, dump);
    end_record();
}

#define SPINNER(name)               \
    DISTINCT static void name(void) \
    {                               \
        SPIN_MS(400);               \
    }

SPINNER(under_first)
SPINNER(under_second)
SPINNER(under_moved)

/* All but the callee is the same in each stack. */
DISTINCT static void call(uint8_t *code, void (*callee)(void))
{
    generate(code, 24)(callee);
    USE(0);
}

int main(int count, char **words)
{
    REQUIRE(count == 2);
    way = words[1];
    char path[32];
    static char buffer[1 << 16];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    REQUIRE((dump = fopen(path, "w+")) && setvbuf(dump, buffer, _IOFBF, sizeof buffer) == 0);
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    PUT(uint32_t, 0x4a695444, 1, 40, 62, 0, getpid());
    PUT(uint64_t, 0, strcmp(way, "counter") == 0);

    uint8_t *code = map_code(2 * CODE_BYTES), *elsewhere = code + CODE_BYTES;
    load(code, "first", 10);
    load(elsewhere, "never_run", 30);
    call(code, under_first);

    begin_record(1, 48);
    PUT(uint64_t, 0, (uintptr_t)elsewhere, (uintptr_t)code, (uintptr_t)elsewhere, CODE_BYTES, 10);
    load(code, "second", 20);
    call(code, under_second);
    call(elsewhere, under_moved);

    PUT(uint32_t, 0, 4000); /* Cut short. */
    return fclose(dump);
}
