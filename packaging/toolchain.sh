#!/bin/sh
# toolchain.sh FOLDER [PACKAGE...]: puts there conda-forge's compiler for glibc 2.17, CMake, our libraries and any
# further packages. Configure with FOLDER/toolchain.cmake.
set -eu

here=$(dirname "$(readlink -f "$0")")
folder=$1
shift
platform=linux-$(uname -m | sed s/x86_64/64/)
"$here/conda.sh" "$folder" "gcc_impl_$platform=14" "sysroot_$platform=2.17" cmake make pkg-config patchelf python \
    libunwind=1.8 elfutils isa-l zstd xz zlib bzip2 xxhash "$@"
cmp -s "$here/toolchain.cmake" "$folder/toolchain.cmake" || cp "$here/toolchain.cmake" "$folder"
