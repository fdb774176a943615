subject(sandbox_tour tour.c)
target_include_directories(subject_sandbox_tour PRIVATE ${PROJECT_BINARY_DIR}/include)
set_target_properties(subject_sandbox_tour PROPERTIES BUILD_RPATH $ORIGIN)
subject_library(sandbox_plugin plugin.c)

add_executable(list_calls list_calls.c)
target_link_libraries(list_calls PRIVATE protocol)
