pkg_check_modules(SYMBOLIZE REQUIRED IMPORTED_TARGET libdw libelf libisal liblzma libzstd)
find_path(DEBUGINFOD_INCLUDE_DIR elfutils/debuginfod.h REQUIRED)

add_library(symbolize STATIC
    folded.c golang.c jitcode.c perfmap.c scopes.c section.c source.c tail_calls.c wrappers.c
    dwarf/debug.c dwarf/definitions.c dwarf/files.c dwarf/functions.c dwarf/lines.c dwarf/package.c dwarf/ranges.c
    dwarf/sections.c dwarf/signatures.c dwarf/sites.c
    elf/bounds.c elf/branches.c elf/exports.c elf/flow.c elf/headers.c elf/image.c elf/locate.c elf/machine.c elf/plt.c
    elf/segments.c elf/server.c elf/symbols.c elf/variables.c
    support/copy.c support/demangle.c support/spans.c support/values.c support/x86.c)
target_link_libraries(symbolize
    PUBLIC base
    PRIVATE unwinding PkgConfig::SYMBOLIZE Threads::Threads ${CMAKE_DL_LIBS})

# Only its header: support/decode.c loads it.
pkg_check_modules(CAPSTONE REQUIRED capstone>=4)
target_include_directories(symbolize SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIRS})
target_sources(symbolize PRIVATE disassembly.c elf/layout.c support/decode.c)
