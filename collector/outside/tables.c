#include "collector/outside/tables.h"

#include "collector/outside/index.h"
#include "collector/store/modules.h"
#include "common/unwind/libunwind.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/param.h>

enum { BLOCK_BYTES = 512, ADDRESS_BITS = 40 };

/* Read and not mapped, because the file may be cut short at any moment. */
static struct {
    struct image image;
    int fd;
    uint32_t module;
    uint8_t block[BLOCK_BYTES + WORD];
} file;

/* In the flags of a segment that we have made up. */
enum { IS_MADE_UP = PF_MASKOS };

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
    if (segment->p_flags & IS_MADE_UP) {
        reader_show(reader, segments->bias + segment->p_vaddr, index_of_module(file.module, 0).data,
                    (ssize_t)segment->p_memsz);
        return;
    }
    uintptr_t start = address & -BLOCK_BYTES;
    off_t offset = (off_t)(start - segments->bias - segment->p_vaddr + segment->p_offset);
    reader_show(reader, start, file.block, pread(file.fd, file.block, sizeof file.block, offset));
}

/* Every process has the same as we do. */
static const ElfW(Ehdr) * own_vdso(void)
{
    return (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
}

static void move_in_vdso(struct reader *reader, uintptr_t address)
{
    const ElfW(Phdr) *segment = segment_at(&file.image.segments, address);
    if (segment)
        reader_show(reader, file.image.segments.bias + segment->p_vaddr, own_vdso(),
                    (ssize_t)roundup(segment->p_memsz, WORD));
}

struct image *code_image(const struct code *code)
{
    if (!code || !code->module || !tables_library.space)
        return NULL;
    const struct module *module = module_get(code->module);
    bool is_vdso = module->identity.kind == SYMBOL_VDSO;
    if (!is_vdso && module->fd < 0)
        return NULL;
    file.fd = module->fd;
    file.module = code->module;
    file.image = (struct image){ { .move = is_vdso ? move_in_vdso : move_in_file }, code->segments };
    return &file.image;
}

void code_describe_vdso(struct code *code)
{
    const ElfW(Ehdr) *elf = own_vdso();
    if (!elf)
        return;
    size_t size = elf->e_phnum * sizeof(ElfW(Phdr));
    code->segments =
        (struct segments){ 0, xmemdup((const char *)elf + elf->e_phoff, size, size), elf->e_phnum };
    code->segments.bias = code->mapping.start - segment_start(&code->segments, PT_LOAD);
    code->module = module_of_vdso();
}

void code_add_index(struct code *code)
{
    struct segments *segments = &code->segments;
    uint64_t place = roundup(segments_end(segments) - segments->bias + BLOCK_BYTES, BLOCK_BYTES);
    size_t size = segment_start(segments, PT_GNU_EH_FRAME) ? 0 : index_of_module(code->module, place).size;
    ElfW(Phdr) *headers = (ElfW(Phdr) *)segments->headers;
    for (int i = 0; size && i < 2; i++)
        headers[segments->count++] = (ElfW(Phdr)){ .p_type = i ? PT_GNU_EH_FRAME : PT_LOAD,
                                                   .p_flags = PF_R | IS_MADE_UP,
                                                   .p_vaddr = place,
                                                   .p_memsz = size };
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

union rule target_rule(struct target *target, uint64_t pc, bool is_certain)
{
    enum { ENTRY_BYTES = 56 };
    const struct code *code = target_code(target, pc - 1, is_certain);
    union rule rule = code_rule(code, pc);
    if (rule.kind != RULE_NO_TABLE || !target->entry || !code || !code->module)
        return rule;
    uint8_t next[WORD];
    bool is_first = pc - 1 - target->entry < ENTRY_BYTES ||
                    (target_read(target, pc, next, sizeof next) && arch_exits_thread(next));
    return is_first ? (union rule){ .kind = RULE_FIRST } : rule;
}

struct function target_function(struct target *target, uint64_t pc)
{
    return code_function(target_code(target, pc - 1, false), pc);
}
