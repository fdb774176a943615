# Only libunwind's header is needed here: the library is loaded at run time.
pkg_check_modules(LIBUNWIND REQUIRED libunwind-generic>=1.6)

add_library(unwinder OBJECT gate.c learn.c memory.c modules.c rejoin.c rules.c start.c step.c tables.c walk.c)
set_target_properties(unwinder PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(unwinder PRIVATE ${LIBUNWIND_INCLUDE_DIRS})
target_compile_options(unwinder PRIVATE -O2 -fno-plt) # In every kind of build: it runs at each allocation.
