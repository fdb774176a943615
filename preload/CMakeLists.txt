add_subdirectory(package)
add_subdirectory(unwind)

# What may run in a signal handler. A test holds these objects' imports to a short list.
add_library(signal_safe OBJECT safe/emit.c safe/modules.c safe/sampler.c safe/signals.c safe/slots.c safe/summons.c safe/thread.c)

add_library(preload SHARED member.c next.c start.c
    hooks/actions.c hooks/loader.c hooks/locks.c hooks/malloc.c hooks/masks.c hooks/new.c hooks/programs.c hooks/threads.c
    heap/sampling.c hooks/mappings.c hooks/mounts.c hooks/pool.c)
target_sources(preload PRIVATE hooks/jumps.c hooks/raw.c hooks/sandbox.c)
target_sources(preload PRIVATE api/calls.c api/clocks.c api/registry.c api/scope.c api/timers.c)
target_link_libraries(preload PRIVATE signal_safe unwinder shared_for_preload)
set_target_properties(preload PROPERTIES OUTPUT_NAME ringprof)

foreach(target signal_safe preload)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    # Optimised in every kind of build: hooks rely on tail calls to stay out of the program's stacks. Fortified
    # headers would redefine the functions that are hooked.
    target_compile_options(${target} PRIVATE -O2 -U_FORTIFY_SOURCE -fno-plt -fasynchronous-unwind-tables)
endforeach()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(preload PRIVATE -mprfchw) # Processors that lack the instruction ignore it.
endif()
# Bound at load time: lazy binding takes locks and kilobytes of stack.
target_link_options(preload PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
# Our own system calls pass by our hook on syscall().
target_link_options(preload PRIVATE LINKER:--wrap=syscall)
# So do these, which a seccomp filter may forbid without ending the recording.
target_link_options(preload PRIVATE LINKER:--wrap=getppid,--wrap=getrusage,--wrap=prctl,--wrap=stat)
target_sources(preload PRIVATE hooks/conditions.c hooks/holders.c)
target_link_options(preload PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions-${CMAKE_SYSTEM_PROCESSOR}.map)

# LD_PRELOAD cannot hold a path with a space, so there `record` has the loader search a folder with just this link.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC})
file(CREATE_LINK ../../lib/libringprof.so ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC}/libringprof.so SYMBOLIC)

install(TARGETS preload LIBRARY DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/${RINGPROF_LIBEXEC}/libringprof.so DESTINATION ${RINGPROF_LIBEXEC})
