#!/bin/sh
# toolchain.sh FOLDER [PACKAGE...]: puts there conda-forge's compiler for glibc 2.17, CMake, our libraries and any
# further packages. Configure with FOLDER/toolchain.cmake. With --accepts FOLDER, it only checks the path.
set -eu

check() {
    case $(realpath -m "$1") in *[[:space:]\'\"\\\$:\;,\|\&\(\)\#%]*)
        echo "bootstrap: conda-forge's compiler cannot work from $1, whose path has a space or a special character" >&2
        exit 1
        ;;
    esac
}

[ "$1" != --accepts ] || { check "$2" && exit; }
here=$(dirname "$(readlink -f "$0")")
folder=$1
shift
check "$folder"
platform=linux-$(uname -m | sed s/x86_64/64/)
"$here/conda.sh" "$folder" "gcc_impl_$platform=14" "sysroot_$platform=2.17" cmake make pkg-config patchelf python \
    libunwind=1.8 elfutils isa-l zstd xz zlib bzip2 xxhash libcapstone=5 "$@"
cmp -s "$here/toolchain.cmake" "$folder/toolchain.cmake" || cp "$here/toolchain.cmake" "$folder"
