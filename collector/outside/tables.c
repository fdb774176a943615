#include "collector/outside/tables.h"

#include "collector/store/modules.h"
#include "common/unwind/libunwind.h"

#include <errno.h>

enum { BLOCK_BYTES = 512, ADDRESS_BITS = 40 };

/* Read and not mapped, because the file may be cut short at any moment. */
static struct {
    struct image image;
    int fd;
    uint8_t block[BLOCK_BYTES + WORD];
} file;

/* Takes the place of the C library's for libunwind, which does not need the answer. The collector inherits
 * the program's seccomp filter, and common ones kill for this call. */
int mincore(void *start, size_t length, unsigned char *pages)
{
    (void)start, (void)length, (void)pages;
    errno = ENOSYS;
    return -1;
}

static void move_in_file(struct reader *reader, uintptr_t address)
{
    const struct segments *segments = &file.image.segments;
    const ElfW(Phdr) *segment = segment_at(segments, address);
    if (!segment)
        return;
    uintptr_t start = address & -BLOCK_BYTES;
    off_t offset = (off_t)(start - segments->bias - segment->p_vaddr + segment->p_offset);
    reader_show(reader, start, file.block, pread(file.fd, file.block, sizeof file.block, offset));
}

struct image *code_image(const struct code *code)
{
    file.fd = code && code->module ? module_get(code->module)->fd : -1;
    if (file.fd < 0 || !tables_library.space)
        return NULL;
    file.image = (struct image){ { .move = move_in_file }, code->segments };
    return &file.image;
}

/* The same in each process that has the module. */
static uint64_t key_of(const struct code *code, uint64_t pc)
{
    return (uint64_t)code->module << ADDRESS_BITS ^ (pc - code->segments.bias);
}

union rule code_rule(const struct code *code, uint64_t pc)
{
    union rule rule = code && code->module ? rules_find(key_of(code, pc)) : (union rule){ 0 };
    if (rule.kind != RULE_UNKNOWN)
        return rule;
    struct image *image = code_image(code);
    if (!image)
        return (union rule){ .kind = RULE_NO_TABLE };
    rule = tables_rule(image, pc);
    rules_add(key_of(code, pc), rule);
    return rule;
}

struct function code_function(const struct code *code, uint64_t pc)
{
    static struct idmap ids;
    static ARRAY(struct function) functions; /* With the file's addresses. */
    if (code_rule(code, pc).kind == RULE_NO_TABLE)
        return (struct function){ 0 };
    uint32_t id = idmap_get(&ids, 0, key_of(code, pc));
    if (!id) {
        struct image *image = code_image(code);
        if (!image)
            return (struct function){ 0 };
        array_push(&functions, tables_function(image, pc));
        functions.items[functions.count - 1].start -= code->segments.bias;
        id = *idmap_at(&ids, 0, key_of(code, pc)) = functions.count;
    }
    struct function function = functions.items[id - 1];
    function.start += code->segments.bias;
    return function;
}
