subject_library(unwind_compare compare.c)
target_link_libraries(subject_unwind_compare PRIVATE unwinder)
target_link_options(subject_unwind_compare PRIVATE -Wl,-z,now)
