add_subdirectory(profile)

# What both ends of the shared memory and of the socket use. The preloaded library links the first build, and the
# second follows the sanitizer settings.
set(shared_sources shared/filter.c shared/launch.c shared/modes.c shared/ring.c shared/socket.c)
add_library(shared_for_preload STATIC ${shared_sources})
set_target_properties(shared_for_preload PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
add_library(shared STATIC ${shared_sources})
target_link_libraries(shared PUBLIC base)

add_library(settings STATIC settings.c)
target_link_libraries(settings PUBLIC shared)

add_library(control STATIC control.c)
target_link_libraries(control PUBLIC shared profile)

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
add_library(timer_tree STATIC timers/tree.c)
target_link_libraries(timer_tree PUBLIC base)

add_library(collecting STATIC cells.c drain.c ingest.c process.c prune.c recording.c
    catalog/modules.c catalog/names.c catalog/stacks.c
    heap/blocks.c heap/heap.c heap/mappings.c heap/order.c heap/pages.c heap/weights.c
    output/file.c output/notes.c output/rotation.c output/sink.c output/slice.c
    waiting/life.c waiting/locks.c waiting/tables.c waiting/target.c waiting/task.c waiting/walk.c
    waiting/wall.c
    watch/account.c watch/ending.c watch/holdings.c watch/members.c watch/perf.c watch/proc.c watch/server.c watch/slots.c
    watch/title.c watch/waiter.c)
target_link_libraries(collecting PUBLIC control profile settings symbolize PkgConfig::LIBDW m Threads::Threads)

target_sources(collecting PRIVATE scopes/scopes.c timers/clock.c timers/events.c timers/totals.c
    monitors/compile.c monitors/host.c monitors/monitor.c monitors/monitors.c monitors/names.c)
target_sources(collecting PRIVATE output/claim.c watch/root.c)
target_link_libraries(collecting PUBLIC timer_tree)

add_executable(ringprof-collector main.c)
target_link_libraries(ringprof-collector PRIVATE collecting)
set_target_properties(ringprof-collector PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC})
install(TARGETS ringprof-collector RUNTIME DESTINATION ${RINGPROF_LIBEXEC})
