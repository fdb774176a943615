#include "symbolize/elf/machine.h"

#include <fnmatch.h>

#include "symbolize/elf/bounds.h"
#include "symbolize/elf/segments.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct import {
    enum callee_kind kind;
    uint8_t sizes;
    const char *const *globs;
} imports[] = {
    { CALLEE_ALLOCATOR, 1, NAMES("malloc", "valloc", "pvalloc", "_Zn[wa]m*") },
    { CALLEE_ALLOCATOR, 1 | 2, NAMES("calloc") },
    { CALLEE_ALLOCATOR, 2, NAMES("realloc", "aligned_alloc", "memalign") },
    { CALLEE_ALLOCATOR, 2 | 4, NAMES("reallocarray") },
    /* Who calls these does more than pass a request on: it copies, or chooses a kind of mapping. */
    { CALLEE_ALLOCATOR, 0,
      NAMES("mmap", "mmap64", "mremap", "strdup", "strndup", "__strdup", "__strndup", "wcsdup") },
    { CALLEE_MEMALIGN, 4, NAMES("posix_memalign") },
    { CALLEE_MEMSET, 0, NAMES("memset", "__memset_chk") },
    { CALLEE_HARMLESS, 0,
      NAMES("malloc_usable_size", "bzero", "*explicit_bzero*", "madvise", "mlock", "pthread_*lock",
            "mtx_*lock", "sem_post", "sem_wait", "__errno_location", "__tls_get_addr", "printf", "fprintf",
            "__printf_chk", "__fprintf_chk", "perror", "puts", "fputs", "fwrite", "fflush") },
    { CALLEE_FREE, 0, NAMES("free", "munmap", "_Zd[la]Pv*") },
    { CALLEE_FATAL, 0,
      NAMES("abort", "exit", "_exit", "_Exit", "err", "errx", "__assert_fail", "__stack_chk_fail",
            "*longjmp*", "__cxa_throw", "__cxa_rethrow", "__cxa_throw_bad_*", "_Unwind_Resume",
            "_ZSt*__throw_*", "_ZSt9terminatev") },
};

void machine_init(struct machine *code, struct image *binary)
{
    *code = (struct machine){ .binary = binary };
    plt_init(&code->plt, binary);
    GElf_Ehdr file;
    GElf_Phdr segment;
    code->processor = gelf_getehdr(binary->elf, &file) ? file.e_machine : EM_NONE;
    for (size_t i = 0; binary->file.fd >= 0 && segment_get(&binary->file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            array_push(&code->segments, segment);
}

void machine_free(struct machine *code)
{
    plt_free(&code->plt);
    spans_free(&code->bounds);
    idmap_free(&code->callee_ids);
    array_free(&code->callees);
    array_free(&code->segments);
}

static void read_window(struct machine *code, struct window *window, uint64_t address)
{
    *window = (struct window){ 0 };
    array_each(segment, &code->segments) {
        if (address - segment->p_vaddr >= segment->p_filesz)
            continue;
        uint64_t start = address - address % CODE_WINDOW_BYTES;
        window->start = start > segment->p_vaddr ? start : segment->p_vaddr;
        uint64_t skipped = window->start - segment->p_vaddr;
        struct cursor rest =
            copy_part(&code->binary->file, segment->p_offset + skipped, segment->p_filesz - skipped);
        size_t size = copy_stream(&code->binary->file, &rest, window->bytes, sizeof window->bytes);
        window->size = size < CODE_WINDOW_BYTES ? size : CODE_WINDOW_BYTES;
        return;
    }
}

const uint8_t *machine_bytes(struct machine *code, uint64_t address)
{
    struct window *window = &code->windows[address / CODE_WINDOW_BYTES % CODE_WINDOWS];
    if (address - window->start >= window->size)
        read_window(code, window, address);
    return address - window->start < window->size ? window->bytes + (address - window->start) : NULL;
}

struct x86_instruction machine_at(struct machine *code, uint64_t address)
{
    const uint8_t *bytes = code->processor == EM_X86_64 ? machine_bytes(code, address) : NULL;
    return bytes ? x86_decode(bytes) : (struct x86_instruction){ 0 };
}

struct callee machine_import(const char *name)
{
    for (const struct import *import = imports; import < imports + COUNT_OF(imports); import++)
        for (const char *const *glob = import->globs; *glob; glob++)
            if ((**glob == *name || **glob == '*') && fnmatch(*glob, name, 0) == 0)
                return (struct callee){ .kind = import->kind, .sizes = import->sizes };
    return (struct callee){ .kind = CALLEE_FOREIGN };
}

static struct callee describe(const struct plt_target *target)
{
    struct callee callee = machine_import(target->name ?: "");
    return callee.kind == CALLEE_FOREIGN && target->definition
               ? (struct callee){ CALLEE_LOCAL, .address = target->definition }
               : callee;
}

struct callee machine_callee(struct machine *code, const struct x86_instruction *instruction, uint64_t next)
{
    bool has_slot = instruction->opcode == 0xff;
    if (has_slot && (instruction->modrm & 0xc7) != 5)
        return (struct callee){ .kind = CALLEE_INDIRECT };
    uint64_t address = next + (has_slot ? instruction->displacement : instruction->immediate);
    uint32_t *id = idmap_at(&code->callee_ids, has_slot, address);
    if (!*id) {
        struct plt_target target;
        struct callee callee = { has_slot ? CALLEE_INDIRECT : CALLEE_LOCAL, .address = address };
        if ((has_slot ? plt_find_slot : plt_find)(&code->plt, address, &target))
            callee = describe(&target);
        array_push(&code->callees, callee);
        *id = code->callees.count;
    }
    return code->callees.items[*id - 1];
}

const struct span *machine_function(struct machine *code, uint64_t address)
{
    if (!code->has_bounds)
        bounds_read(code->binary, &code->bounds);
    code->has_bounds = true;
    return spans_first(&code->bounds, address);
}
