pkg_check_modules(FORMAT REQUIRED IMPORTED_TARGET libzstd libisal)

add_library(format STATIC codec.c modes.c reader.c timer_tree.c writer.c)
target_link_libraries(format PUBLIC base PkgConfig::FORMAT)
