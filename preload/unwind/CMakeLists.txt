add_library(unwinder OBJECT loader.c lock.c lookup.c memory.c modules.c registry.c rejoin.c sites.c start.c step.c walk.c)
set_target_properties(unwinder PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_sources(unwinder INTERFACE $<TARGET_OBJECTS:unwinding_for_preload>)
target_include_directories(unwinder PUBLIC ${LIBUNWIND_INCLUDE_DIRS})
target_compile_options(unwinder PRIVATE -O2 -fno-plt) # In every kind of build: it runs at each allocation.
