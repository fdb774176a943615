# ringprof::ringprof links the library. ringprof::headers is for monitors, and for programs that leave the
# library to `ringprof record`.
if(TARGET ringprof::ringprof)
    return()
endif()
get_filename_component(ringprof_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(ringprof::headers INTERFACE IMPORTED)
set_target_properties(ringprof::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${ringprof_PREFIX}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

# The header refers to no symbol, so --as-needed would drop the library.
add_library(ringprof::ringprof SHARED IMPORTED)
set_target_properties(ringprof::ringprof PROPERTIES
    IMPORTED_LOCATION "${ringprof_PREFIX}/lib/libringprof.so"
    IMPORTED_SONAME libringprof.so
    INTERFACE_LINK_LIBRARIES ringprof::headers
    INTERFACE_LINK_OPTIONS "LINKER:--undefined=ringprof_v1")
