/* name_addresses FILE [DEBUG_DIR...] < ADDRESSES: symbolize/ as a command, for tests and the benchmark.
 * Prints a line for each frame, innermost first, and an empty line after each address. The fields, between
 * tabs, are: name, file, line, the function's file, its line, its address. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/array.h"
#include "symbolize/symbolize.h"

static void print_frames(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
    (void)context, (void)index;
    for (const struct symbol_frame *frame = frames; frame < frames + count; frame++)
        printf("%s\t%s\t%u\t%s\t%u\t%" PRIx64 "\n", frame->name ?: "", frame->file ?: "", frame->line,
               frame->function_file ?: "", frame->function_line, frame->function_address);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    ARRAY(uint64_t) addresses = { 0 };
    for (char line[64]; fgets(line, sizeof line, stdin);)
        array_push(&addresses, strtoull(line, NULL, 16));

    elf_version(EV_CURRENT);
    int fd = open(argv[1], O_RDONLY);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *id = NULL;
    ssize_t id_size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    struct symbol_module module = { .path = argv[1],
                                    .build_id = id,
                                    .build_id_size = id_size > 0 ? id_size : 0 };
    struct symbol_search search = { .debug_dirs = (const char *const *)argv + 2 };
    struct symbol_source *source = symbol_source_open(&module, fd, &search);
    symbol_source_resolve(source, addresses.items, addresses.count, print_frames, NULL);
    if (symbol_source_problem(source))
        fprintf(stderr, "%s\n", symbol_source_problem(source));
    symbol_source_close(source);
    elf_end(elf);
    array_free(&addresses);
    return 0;
}
