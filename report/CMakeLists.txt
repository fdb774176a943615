# All of the command but main(), so that tests and fuzzers can link it.
add_library(report STATIC
    commands/annotate.c
    commands/attach.c
    commands/control.c
    commands/diff.c
    commands/export.c
    commands/open.c
    commands/options.c
    commands/output.c
    commands/report.c
    commands/top.c
    exports/callgrind.c
    exports/firefox.c
    exports/folded.c
    exports/formats.c
    exports/html/catalog.c
    exports/html/cells.c
    exports/html/document.c
    exports/html/html.c
    exports/html/lanes.c
    exports/html/lists.c
    exports/html/measure.c
    exports/html/outline.c
    exports/html/steps.c
    exports/joint.c
    exports/json.c
    exports/paths.c
    exports/pprof.c
    exports/protobuf.c
    exports/samples.c
    exports/speedscope.c
    exports/timed.c
    model/load.c
    model/load_code.c
    model/load_run.c
    model/load_times.c
    model/metric.c
    model/pieces.c
    model/profile.c
    model/series.c
    model/tree.c
    names/across.c
    names/activities.c
    names/calls.c
    names/charge.c
    names/distinct.c
    names/estimates.c
    names/fold.c
    names/names.c
    names/regions.c
    names/twins.c names/wait_rules.c
    names/waits.c
    names/wrappers.c
    query/assembly.c
    query/categories.c
    query/clusters.c
    query/comparison.c
    query/deadlocks.c
    query/groups.c
    query/losses.c
    query/missing_names.c
    query/notes.c
    query/order.c
    query/query.c
    query/ranks.c
    query/regions.c
    query/rows.c
    query/runtime_blocks.c
    query/selection.c
    query/shares.c
    query/sizes.c
    query/source_file.c
    query/spans.c
    query/stacks.c
    query/states.c
    query/sums.c
    query/lost.c query/peaks.c query/suppressions.c
    query/timings.c
    query/waits.c
    query/wrapper_note.c
    record/child.c
    record/listener.c
    record/program.c
    record/record.c
    record/relay.c
    record/results.c
    text/json.c
    text/progress.c
    text/screen.c
    text/table.c
    text/terminal.c
    text/text.c
    text/units.c
    views/assembly.c
    views/blocked.c
    views/branches.c
    views/callers.c
    views/diff.c
    views/hot_path.c
    views/leaks.c views/lost.c
    views/listing.c
    views/monitors.c
    views/parts.c
    views/source.c
    views/summary.c
    views/threads.c
    views/timeline.c
    views/timers.c
    views/top.c
    views/tree.c
    views/views.c
    views/waits.c
)
target_link_libraries(report PUBLIC protocol symbolize m)

pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
target_link_libraries(report PRIVATE PkgConfig::ISAL resolv)

add_subdirectory(page)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page/page.html)
set_source_files_properties(exports/html/html.c PROPERTIES COMPILE_DEFINITIONS PAGE_FILE="${page}" OBJECT_DEPENDS ${page})

add_executable(ringprof main.c)
target_link_libraries(ringprof PRIVATE report)
install_part(ringprof bin)
add_subdirectory(completion)
