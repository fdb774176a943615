# Builds with the compiler and libraries that toolchain.sh has put beside its copy of this file, and no others.
set(RINGPROF_TOOLCHAIN ${CMAKE_CURRENT_LIST_DIR})
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${RINGPROF_TOOLCHAIN}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${RINGPROF_TOOLCHAIN}/bin/${triple}-g++)
set(CMAKE_MAKE_PROGRAM ${RINGPROF_TOOLCHAIN}/bin/make CACHE FILEPATH "")

file(GLOB gcc ${RINGPROF_TOOLCHAIN}/lib/gcc/${triple}/*)
set(CMAKE_PREFIX_PATH ${RINGPROF_TOOLCHAIN})
set(IBERTY_LIBRARY ${gcc}/libiberty.a CACHE FILEPATH "")
set(IBERTY_INCLUDE_DIR ${gcc}/plugin/include CACHE PATH "")
set(PKG_CONFIG_EXECUTABLE ${RINGPROF_TOOLCHAIN}/bin/pkg-config CACHE FILEPATH "")
set(ENV{PKG_CONFIG_LIBDIR} ${RINGPROF_TOOLCHAIN}/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
