subject_library(unwind_compare compare.c)
target_link_libraries(subject_unwind_compare PRIVATE unwinder)
target_link_options(subject_unwind_compare PRIVATE -Wl,-z,now -Wl,--wrap=unwind_lock_run)

subject_library(unwind_early early.c)
target_link_libraries(subject_unwind_early PRIVATE subject_unwind_compare)

# Libraries of one shape, which also serve as iconv modules.
set(gconv ${PROJECT_BINARY_DIR}/tests/subjects/gconv)
foreach(plugin a:1024 b:2048 c:1024)
    string(REPLACE ":" ";" plugin ${plugin})
    list(POP_FRONT plugin letter bytes)
    subject_library(unwind_plugin_${letter} plugin.c)
    target_compile_definitions(subject_unwind_plugin_${letter} PRIVATE FRAME_BYTES=${bytes})
    add_custom_command(TARGET subject_unwind_plugin_${letter} POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
        $<TARGET_FILE:subject_unwind_plugin_${letter}> ${gconv}/${letter}.so)
endforeach()
file(WRITE ${gconv}/gconv-modules "module PLUGIN-A// INTERNAL a 1\nmodule PLUGIN-B// INTERNAL b 1\n")

function(unwind_subject name)
    subject(unwind_${name} ${ARGN})
    target_link_libraries(subject_unwind_${name} PRIVATE subject_unwind_compare)
    # First, or before glibc 2.34 its hooks would come after libdl's functions.
    target_link_options(subject_unwind_${name} PRIVATE
        -Wl,--push-state,--no-as-needed $<TARGET_FILE:subject_unwind_compare> -Wl,--pop-state)
    target_link_options(subject_unwind_${name} PRIVATE -Wl,-z,now)
endfunction()

# Each case checks its own walks. SETTINGS, from compare.c, say how far libunwind's are compared as well.
function(unwind_cases name settings)
    foreach(case ${ARGN})
        add_test(NAME unit.unwind.${name}.${case} COMMAND subject_unwind_${name} ${case})
        set_tests_properties(unit.unwind.${name}.${case} PROPERTIES TIMEOUT 60 ENVIRONMENT "${settings}")
    endforeach()
endfunction()

unwind_subject(shapes shapes.c odd_frames.S)
unwind_cases(shapes COMPARE_EVERY=5
    quick_frames frames_with_tables frames_on_signal_stack stale_return_addresses full_steps frames_in_threads)
unwind_cases(shapes COMPARE_EVERY=101 deep_recursion)
unwind_cases(shapes COMPARE_REFERENCE=0 frames_without_tables frames_in_coroutine)

unwind_subject(shapes_framed shapes.c odd_frames.S)
target_compile_options(subject_unwind_shapes_framed PRIVATE -fno-omit-frame-pointer)
unwind_cases(shapes_framed COMPARE_EVERY=5 quick_frames frames_with_tables)

unwind_subject(loader loader.c ${PROJECT_SOURCE_DIR}/preload/unwind/loader.c)
target_link_libraries(subject_unwind_loader PRIVATE subject_unwind_early)
set_target_properties(subject_unwind_loader PROPERTIES ENABLE_EXPORTS ON)
unwind_cases(loader "COMPARE_REFERENCE=0;COMPARE_EARLY=1" concurrent_unloading)

unwind_subject(stacks stacks.c odd_frames.S)
unwind_cases(stacks COMPARE_REFERENCE=0
    freed_coroutines wrong_table_at_top garbage_frame_pointers minimal_stack no_descriptors)

unwind_subject(lock lock.c)
unwind_cases(lock COMPARE_REFERENCE=0
    fork_from_threads fork_without_handlers jump_out_of_walks suspended_thread cancelled_threads)

unwind_cases(loader COMPARE_REFERENCE=0 constructors unseen_dlclose list_search)
if(RINGPROF_TEST_GLIBC)
    string(APPEND gconv :${RINGPROF_TEST_GLIBC}/../usr/lib64/gconv)
endif()
unwind_cases(loader "COMPARE_REFERENCE=0;COMPARE_LOADER=0;GCONV_PATH=${gconv}" reused_range iconv_modules)
unwind_cases(stacks COMPARE_REFERENCE=0 seccomp_filter)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    unwind_subject(shapes_signed shapes.c odd_frames.S)
    target_compile_options(subject_unwind_shapes_signed PRIVATE -mbranch-protection=standard)
    unwind_cases(shapes_signed COMPARE_REFERENCE=0 quick_frames frames_without_tables)
    unwind_cases(shapes "COMPARE_TICK_US=500;COMPARE_REFERENCE=0" ticks_anywhere) # libunwind is lost in this PLT.
else()
    unwind_cases(shapes COMPARE_TICK_US=100 ticks_anywhere)
endif()

subject(unwind_blocked blocked.c)

subject(bench_unwinder speed.c)
target_link_libraries(subject_bench_unwinder PRIVATE unwinder)
