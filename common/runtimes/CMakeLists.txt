# The preloaded library has a build of its own, which no sanitizer touches.
set(sources languages.c python/frames.c python/lines.c python/objects.c python/versions.c)
add_library(runtimes STATIC ${sources})
target_link_libraries(runtimes PUBLIC unwinding)
add_library(runtimes_for_preload OBJECT ${sources})
set_target_properties(runtimes_for_preload PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(runtimes_for_preload SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_options(runtimes_for_preload PRIVATE -O2 -U_FORTIFY_SOURCE -fno-plt)
