#!/bin/sh
# toolchain.sh FOLDER [PACKAGE...]: puts there conda-forge's compiler for glibc 2.17, CMake, our libraries with
# their licences, and any further packages. Needs no privileges. Configure with FOLDER/toolchain.cmake.
set -eu

here=$(dirname "$(readlink -f "$0")")
folder=$(realpath -m "$1")
shift
platform=linux-$(uname -m | sed s/x86_64/64/)
packages="gcc_impl_$platform=14 sysroot_$platform=2.17 cmake make pkg-config patchelf python
    libunwind=1.8 elfutils isa-l zstd xz zlib bzip2 xxhash $*"
# What ends up in our files. libiberty comes with gcc, and binutils has the text of its licence.
shipped="libunwind elfutils isa-l zstd liblzma libzlib bzip2 xxhash gcc_impl_$platform binutils_impl_$platform"

if [ "$(cat "$folder/packages" 2>/dev/null)" != "$packages" ]; then
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
        echo 'bootstrap: this needs micromamba, mamba or conda on PATH, to get packages from conda-forge' >&2
        exit 1
    fi
    echo "bootstrap: putting conda-forge's compiler and libraries in $folder" >&2
    cache=$folder.cache
    rm -rf "$folder"
    # shellcheck disable=SC2086
    CONDA_OVERRIDE_GLIBC=2.17 MAMBA_ROOT_PREFIX=$cache CONDA_PKGS_DIRS=$cache/pkgs CONDA_REGISTER_ENVS=false \
        "$installer" create -q -y -p "$folder" --override-channels -c conda-forge $packages >&2
    # shellcheck disable=SC2086
    "$folder/bin/python3" -I "$here/notices.py" "$folder" $shipped
    rm -rf "$cache"
    echo "$packages" >"$folder/packages"
fi
cmp -s "$here/toolchain.cmake" "$folder/toolchain.cmake" || cp "$here/toolchain.cmake" "$folder"
