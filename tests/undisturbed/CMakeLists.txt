foreach(area confined endings handlers lasting masks processes stacks totals)
    subject(undisturbed_${area} ${area}.c)
    # Lazy binding needs more stack than some scenarios leave.
    target_link_options(subject_undisturbed_${area} PRIVATE LINKER:-z,now)
    set_target_properties(subject_undisturbed_${area} PROPERTIES BUILD_RPATH $ORIGIN)
endforeach()

foreach(letter a b)
    subject_library(undisturbed_${letter} plugin.cpp)
    target_compile_definitions(subject_undisturbed_${letter} PRIVATE PLUGIN_WORK=plugin_work_${letter})
endforeach()

subject(undisturbed_new_versions versions.cpp)
subject(undisturbed_old_versions versions.cpp)
target_compile_definitions(subject_undisturbed_old_versions PRIVATE OLD)
subject_library(undisturbed_interposer interposer.c)
