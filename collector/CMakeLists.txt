pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)

# All but main(), so that tests and fuzzers can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(collecting STATIC ${sources})
target_link_libraries(collecting PUBLIC protocol runtimes symbolize unwinding PkgConfig::LIBDW m Threads::Threads)

add_executable(ringprof-collector main.c)
target_link_libraries(ringprof-collector PRIVATE collecting)
install_part(ringprof-collector ${RINGPROF_LIBEXEC})
