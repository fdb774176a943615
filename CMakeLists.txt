cmake_minimum_required(VERSION 3.22)
project(ringprof VERSION 0.1.0 DESCRIPTION "Profiler for unmodified Linux programs" LANGUAGES C ASM)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)
option(RINGPROF_WERROR "Treat compiler warnings as errors" OFF)
option(RINGPROF_COVERAGE "Count the lines that run, with gcov, in all but the preloaded library" OFF)
set(RINGPROF_SANITIZE "" CACHE STRING "Sanitizers for all but the preloaded library, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE RINGPROF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra $<$<BOOL:${RINGPROF_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the installed tree's layout: each part finds the others relative to itself.
set(RINGPROF_LIBEXEC libexec/ringprof)
add_compile_definitions(RINGPROF_LIBEXEC="${RINGPROF_LIBEXEC}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(common)
add_subdirectory(symbolize)
add_subdirectory(collector)
add_subdirectory(preload)
add_subdirectory(report)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()

install(FILES docs/man/ringprof.1 DESTINATION share/man/man1)
install(FILES docs/man/ringprof.3 DESTINATION share/man/man3)
install(DIRECTORY docs/ DESTINATION share/doc/ringprof PATTERN man EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME ringprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The ringprof developers")
set(CPACK_PACKAGE_DESCRIPTION
    "ringprof records the CPU time, allocations and waiting of a whole process\ntree in one run, with no rebuild and no privileges.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libunwind and libdebuginfod are loaded with dlopen(), where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8 (>= 1.6)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libc6-dbg, gcc")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
