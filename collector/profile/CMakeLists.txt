pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(profile STATIC codec.c reader.c schema.c writer.c)
target_link_libraries(profile PUBLIC base PkgConfig::ZSTD PkgConfig::ZLIB)
