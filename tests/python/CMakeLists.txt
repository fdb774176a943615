subject_library(python_layout layout.c $<TARGET_OBJECTS:runtimes_for_preload> $<TARGET_OBJECTS:unwinding_for_preload>)
target_include_directories(subject_python_layout PRIVATE $<TARGET_PROPERTY:unwinding,INTERFACE_INCLUDE_DIRECTORIES>)
add_library(python_unusual_host OBJECT unusual_host.c) # For the linters: its test links it.
target_include_directories(python_unusual_host PRIVATE ${PROJECT_SOURCE_DIR})
subject(python_host host.c)
set_target_properties(subject_python_host PROPERTIES ENABLE_EXPORTS ON)
