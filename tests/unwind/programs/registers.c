/* registers.c: outer() generates code, registers its tables with libgcc, and calls through it. */
#include "tests/unwind/programs/generate.h"

#include <unwind.h>

void __register_frame(void *), __deregister_frame(void *);
void __register_frame_info(void *, void *), __register_frame_info_table(void *, void *);
void *__deregister_frame_info(void *);

enum { FUNCTIONS = 300 };

struct __attribute__((packed, aligned(8))) table {
    uint8_t common[24];
    uint32_t length, distance;
    uint64_t start, size;
    uint8_t steps[8];
    uint32_t end;
};

static struct table describe(const uint8_t *code, uint8_t frame)
{
    return (
        struct table){ { 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0, 0x0c, 7, 8, 0x90, 1 },
                       28,
                       28,
                       (uintptr_t)code,
                       CODE_BYTES,
                       { 0, 0x44, 0x0e, frame + 8, 0x4a, 0x0e, 8 },
                       0 };
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count)
{
    (void)context;
    ++*(int *)count;
    return _URC_NO_REASON;
}

DISTINCT static void allocates(void)
{
    int depth = 0;
    _Unwind_Backtrace(count_frame, &depth);
    REQUIRE(depth > 4); /* libgcc has been told too. */
    void *block = malloc(4321);
    USE(block);
    free(block);
}

DISTINCT static void spins(void)
{
    SPIN_MS(40);
}

DISTINCT static void sleeps(void)
{
    usleep(100000);
    USE(0);
}

DISTINCT static void middle(generated *function)
{
    function(allocates);
    function(spins);
    function(sleeps);
    USE(0);
}

/* Each way has another frame at the same address. */
DISTINCT void outer(void)
{
    static struct table tables[FUNCTIONS], table;
    static void *object[16], *list[] = { &table, NULL };
    uint8_t *all = map_code((FUNCTIONS + 1) * CODE_BYTES), *code = all + FUNCTIONS * CODE_BYTES;
    for (int i = 0; i < FUNCTIONS; i++) {
        tables[i] = describe(all + i * 7 % FUNCTIONS * CODE_BYTES, 56);
        __register_frame(&tables[i]);
    }
    for (int i = 0; i < FUNCTIONS; i += 2)
        __deregister_frame(&tables[i]);
    for (int i = 1; i < FUNCTIONS; i += 2)
        generate((uint8_t *)tables[i].start, 56)(allocates);

    table = describe(code, 24);
    __register_frame(&table);
    middle(generate(code, 24));
    __deregister_frame(&table);

    table = describe(code, 72);
    __register_frame_info(&table, object);
    middle(generate(code, 72));
    REQUIRE(__deregister_frame_info(&table) == object);

    for (int i = 1; i < FUNCTIONS; i += 2)
        __deregister_frame(&tables[i]);
    table = describe(code, 104);
    __register_frame_info_table(list, object);
    middle(generate(code, 104));
}
