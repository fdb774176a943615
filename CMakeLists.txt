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
add_compile_options($<$<COMPILE_LANGUAGE:C>:-include${PROJECT_SOURCE_DIR}/common/base/compat.h>)
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the installed tree's layout: each part finds the others relative to itself.
set(RINGPROF_LIBEXEC libexec/ringprof)
add_compile_definitions(RINGPROF_LIBEXEC="${RINGPROF_LIBEXEC}")

# With packaging/toolchain.cmake, the libraries are copied into the tree.
if(RINGPROF_TOOLCHAIN)
    set(RINGPROF_BUNDLE lib/ringprof)
    set(RINGPROF_UNWIND_PREFIX ringprof)
    set(CMAKE_SKIP_INSTALL_RPATH ON)
    add_compile_definitions(RINGPROF_BUNDLE="${RINGPROF_BUNDLE}" RINGPROF_UNWIND_PREFIX="${RINGPROF_UNWIND_PREFIX}")
endif()

# install_part(TARGET FOLDER) builds a program or the library into that folder of the tree, and installs it there.
function(install_part target folder)
    set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    install(TARGETS ${target} DESTINATION ${folder})
    if(RINGPROF_TOOLCHAIN)
        # That compiler adds a path to its own folder. A program's RPATH, unlike a RUNPATH, goes before LD_LIBRARY_PATH.
        file(RELATIVE_PATH bundle /${folder} /${RINGPROF_BUNDLE})
        set(search --force-rpath --set-rpath $ORIGIN/${bundle})
        if(folder STREQUAL lib)
            set(search --remove-rpath)
        endif()
        set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
        add_custom_command(TARGET ${target} POST_BUILD VERBATIM
            COMMAND ${RINGPROF_TOOLCHAIN}/bin/patchelf ${search} $<TARGET_FILE:${target}>)
    endif()
endfunction()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# Libraries of their own before glibc 2.34.
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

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
add_subdirectory(packaging)
