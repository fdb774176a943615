# fuzzer(NAME LIBRARY...) builds NAME_fuzz.c: as a program in the build that ./run makes, and otherwise only
# far enough to keep it compiling.
function(fuzzer name)
    if(RINGPROF_SANITIZE MATCHES fuzzer)
        add_executable(${name}_fuzz ${name}_fuzz.c)
        target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name}_fuzz OBJECT ${name}_fuzz.c)
    endif()
    target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
endfunction()

fuzzer(profile report)
fuzzer(rings collecting)
target_link_options(rings_fuzz PRIVATE LINKER:--wrap=syscall)
