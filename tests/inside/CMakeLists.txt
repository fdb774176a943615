foreach(name phases.c scopes.c timer_cases.c thrower.cpp allocator.c)
    get_filename_component(stem ${name} NAME_WE)
    subject(inside_${stem} ${name})
    target_include_directories(subject_inside_${stem} PRIVATE ${PROJECT_BINARY_DIR}/include)
endforeach()

# The tests compile the monitors. This keeps them under the project's warnings and linters.
file(GLOB examples ${PROJECT_SOURCE_DIR}/docs/examples/*.c)
add_library(monitor_sources OBJECT probe.c ${examples})
target_include_directories(monitor_sources PRIVATE ${PROJECT_BINARY_DIR}/include)

unit_test(timer_tree format)
