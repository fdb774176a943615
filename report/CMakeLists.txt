# All of the command but main(), so that tests and fuzzers can link it.
add_library(report STATIC
    options.c
    commands/annotate.c
    commands/control.c
    commands/diff.c
    commands/export.c
    commands/output.c
    commands/report.c
    commands/summary.c
    commands/top.c
    diff/formats.c
    diff/text.c
    exports/callgrind.c
    exports/firefox.c
    exports/folded.c
    exports/formats.c
    exports/html.c
    exports/json.c
    exports/paths.c
    exports/pprof.c
    exports/protobuf.c
    exports/samples.c
    exports/speedscope.c
    leaks/runtime.c
    leaks/suppressions.c
    model/alike.c
    model/categories.c
    model/comparison.c
    model/files.c
    model/filter.c
    model/gate.c
    model/load.c
    model/load_code.c
    model/losses.c
    model/metric.c
    model/notes.c
    model/order.c
    model/profile.c
    model/ranks.c
    model/series.c
    model/spans.c
    model/stacks.c
    model/sums.c
    model/timings.c
    model/tree.c
    names/across.c
    names/charge.c
    names/distinct.c
    names/missing.c
    names/names.c
    record/child.c
    record/program.c
    record/record.c
    record/relay.c
    record/results.c
    record/witness.c
    text/emit.c
    text/progress.c
    text/screen.c
    text/table.c
    text/terminal.c
    text/text.c
    text/units.c
    views/branches.c
    views/callers.c
    views/groups.c
    views/leaks.c
    views/listing.c
    views/monitors.c
    views/parts.c
    views/rows.c
    views/source.c
    views/summary.c
    views/threads.c
    views/timeline.c
    views/timers.c
    views/top.c
    views/tree.c
    views/views.c
)
target_link_libraries(report PUBLIC protocol symbolize m)

pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
target_link_libraries(report PRIVATE PkgConfig::ISAL)

add_subdirectory(page)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page/page.html)
set_source_files_properties(exports/html.c PROPERTIES COMPILE_DEFINITIONS PAGE_FILE="${page}" OBJECT_DEPENDS ${page})

add_executable(ringprof main.c)
target_link_libraries(ringprof PRIVATE report)
set_target_properties(ringprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ringprof DESTINATION bin)
add_subdirectory(completion)
