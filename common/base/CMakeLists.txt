find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR libiberty.h PATH_SUFFIXES libiberty REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(base STATIC error.c idmap.c intern.c quantity.c text.c)
target_include_directories(base SYSTEM PUBLIC ${IBERTY_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(base PUBLIC ${IBERTY_LIBRARY})

# Everything that runs outside the profiled program links this library, and so inherits these flags.
if(RINGPROF_COVERAGE)
    target_compile_options(base PUBLIC --coverage -Og -fprofile-update=atomic)
    target_link_options(base PUBLIC --coverage)
endif()
if(RINGPROF_SANITIZE)
    target_compile_options(base PUBLIC -fsanitize=${RINGPROF_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(base PUBLIC -fsanitize=${RINGPROF_SANITIZE})
endif()
