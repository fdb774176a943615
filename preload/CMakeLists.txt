add_subdirectory(package)
add_subdirectory(unwind)

# What may run in a signal handler: clocks/ and the folders that it uses. A test holds these objects' imports to a short list.
add_library(signal_safe OBJECT
    clocks/remote_start.c clocks/sampler.c clocks/signals.c ring/emit.c ring/modules.c runtimes/stacks.c
    runtimes/teams.c threads/slots.c threads/supplements.c threads/thread.c)
add_library(preload SHARED
    direct.c dso.c musl.c next.c
    api/calls.c api/clocks.c api/registry.c api/scope.c api/timers.c
    heap/heap.c heap/sampling.c heap/stale.c
    hooks/actions.c hooks/altstack.c hooks/conditions.c hooks/holders.c hooks/jumps.c hooks/loader.c hooks/locks.c
    hooks/frames.c
    hooks/malloc.c hooks/mappings.c hooks/masks.c hooks/mounts.c hooks/new.c hooks/opening.c hooks/polls.c
    hooks/pool.c hooks/programs.c hooks/raw.c hooks/sandbox.c hooks/threads.c hooks/wakes.c
    rebind/entries.c rebind/rebind.c rebind/trampolines.c
    runtimes/runtimes.c runtimes/openmp/hooks.c runtimes/openmp/openmp.c runtimes/python/hooks.c
    session/exit_scan.c session/exit_wait.c session/parking.c session/session.c session/tracer.c
    start/start.c)
target_link_libraries(preload PRIVATE signal_safe unwinder runtimes_for_preload protocol_for_preload)
set_target_properties(preload PROPERTIES OUTPUT_NAME ringprof)

foreach(target signal_safe preload)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    # Optimised in every kind of build: hooks rely on tail calls to stay out of the program's stacks.
    target_compile_options(${target} PRIVATE -O2 -foptimize-sibling-calls -fno-plt -fasynchronous-unwind-tables)
endforeach()
foreach(target signal_safe preload unwinder unwinding_for_preload runtimes_for_preload protocol_for_preload)
    # Fortified headers would redefine the functions that are hooked, and call others that musl lacks.
    target_compile_options(${target} PRIVATE
        -U_FORTIFY_SOURCE $<$<COMPILE_LANGUAGE:C>:-include${CMAKE_CURRENT_SOURCE_DIR}/glibc_only.h>)
endforeach()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(preload PRIVATE -mprfchw) # Processors that lack the instruction ignore it.
endif()
# Bound at load time: lazy binding takes locks and kilobytes of stack.
target_link_options(preload PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
# See direct.c.
target_link_options(preload PRIVATE
    LINKER:--wrap=syscall,--wrap=clock_gettime,--wrap=getpid,--wrap=getppid,--wrap=getrusage,--wrap=prctl
    LINKER:--wrap=__getauxval)
target_link_options(preload PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions-${CMAKE_SYSTEM_PROCESSOR}.map)

# LD_PRELOAD cannot hold a path with a space, so there `record` has the loader search a folder with just this link.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC})
file(CREATE_LINK ../../lib/libringprof.so ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC}/libringprof.so SYMBOLIC)

install_part(preload lib)
install(FILES ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC}/libringprof.so DESTINATION ${RINGPROF_LIBEXEC})
