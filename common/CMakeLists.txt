add_subdirectory(base)
add_subdirectory(format)
add_subdirectory(protocol)
add_subdirectory(unwind)
