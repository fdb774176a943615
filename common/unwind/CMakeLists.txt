# Only libunwind's header is needed here: the library is loaded at run time.
pkg_check_modules(LIBUNWIND REQUIRED libunwind-generic>=1.3)

# The preloaded library has a build of its own, which no sanitizer touches.
set(sources entries.c golang.c libunwind.c pclntab.c rules.c tables.c)
add_library(unwinding STATIC ${sources})
target_link_libraries(unwinding PUBLIC base)
add_library(unwinding_for_preload OBJECT ${sources})
set_target_properties(unwinding_for_preload PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(unwinding_for_preload PRIVATE -O2 -fno-plt)

foreach(target unwinding unwinding_for_preload)
    target_include_directories(${target} PUBLIC ${LIBUNWIND_INCLUDE_DIRS})
endforeach()
