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

static struct supplement find_supplement(void)
{
    return supplement_of_module(file.module);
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
    file.image = (struct image){ { .move = is_vdso ? move_in_vdso : move_in_file },
                                 code->segments,
                                 .supplement = find_supplement };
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

static void move_in_process(struct reader *reader, uintptr_t address)
{
    uintptr_t start = address & -BLOCK_BYTES;
    reader_show(reader, start, file.block, pread(file.fd, file.block, sizeof file.block, (off_t)start));
}

struct image *target_registered_image(struct target *target)
{
    if (!target->registered)
        return NULL;
    file.fd = target->memory_fd;
    file.image = registered_image(move_in_process, target->registered);
    return &file.image;
}

/* The answers for such code are not kept: it may be replaced at any moment. */
static struct image *image_if_generated(struct target *target, const struct code *code)
{
    return code && !code->module ? target_registered_image(target) : NULL;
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
    struct image *generated = image_if_generated(target, code);
    union rule rule = generated ? tables_rule(generated, pc) : code_rule(code, pc);
    if (rule.kind != RULE_NO_TABLE || !target->entry || !code || !code->module)
        return rule;
    uint8_t next[WORD];
    bool is_first = pc - 1 - target->entry < ENTRY_BYTES ||
                    (target_read(target, pc, next, sizeof next) && arch_exits_thread(next));
    return is_first ? (union rule){ .kind = RULE_FIRST } : rule;
}

struct function target_function(struct target *target, uint64_t pc)
{
    const struct code *code = target_code(target, pc - 1, false);
    struct image *generated = image_if_generated(target, code);
    return generated ? tables_function(generated, pc) : code_function(code, pc);
}
