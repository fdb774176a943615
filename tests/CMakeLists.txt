enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
link_libraries(rt) # Of its own before glibc 2.34.
if(RINGPROF_BUNDLE)
    list(APPEND CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/${RINGPROF_BUNDLE})
endif()
# The folder of another glibc, for the programs to run on. Unlike a RUNPATH, an RPATH also serves the preloaded library.
if(RINGPROF_TEST_GLIBC)
    file(GLOB loader ${RINGPROF_TEST_GLIBC}/ld-linux-*)
    set(flags -Wl,--dynamic-linker=${loader},--disable-new-dtags,-rpath,${RINGPROF_TEST_GLIBC})
    string(APPEND CMAKE_EXE_LINKER_FLAGS " ${flags}")
endif()
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# unit_test(NAME LIBRARY...) builds NAME_test.c, which defines test_suite(), as a Check program.
add_library(unit_main STATIC unit/main.c)
target_link_libraries(unit_main PUBLIC PkgConfig::CHECK)
function(unit_test name)
    add_executable(${name}_test ${name}_test.c)
    target_link_libraries(${name}_test PRIVATE unit_main ${ARGN})
    add_test(NAME unit.${name} COMMAND ${name}_test)
endfunction()

# subject(NAME SOURCE...) builds a program to profile, as build/tests/subjects/NAME.
function(subject name)
    add_executable(subject_${name} ${ARGN})
    set_target_properties(subject_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/subjects)
    target_compile_options(subject_${name} PRIVATE -O2 -g)
    target_link_libraries(subject_${name} PRIVATE Threads::Threads)
endfunction()

# subject_library(NAME SOURCE...) builds libNAME.so beside those programs.
function(subject_library name)
    add_library(subject_${name} SHARED ${ARGN})
    set_target_properties(subject_${name} PROPERTIES
        OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/subjects)
    target_compile_options(subject_${name} PRIVATE -O2 -g)
endfunction()

# Each folder holds one area's tests: C programs in its CMakeLists.txt, and end-to-end tests in test_*.py.
file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(area ${areas})
    get_filename_component(area ${area} DIRECTORY)
    add_subdirectory(${area})
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS */test_*.py)
foreach(script ${scripts})
    string(REGEX REPLACE ".*/([^/]+)/test_([^/]+)\\.py$" "\\1.\\2" name ${script})
    add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${script})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600
        ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
