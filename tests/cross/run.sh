#!/bin/sh
# Builds for AArch64 in build-aarch64/ and runs under qemu-user what can run there. Arguments go to cmake.
set -eu
cd "$(dirname "$0")/../.."

build=$PWD/build-aarch64
sysroot=$build/sysroot
if [ ! -e "$sysroot" ]; then
    tests/cross/sysroot.sh "$sysroot.new"
    mv "$sysroot.new" "$sysroot"
fi
cmake -B "$build" --log-level=WARNING --toolchain "$PWD/tests/cross/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot" "$@"
cmake --build "$build" --parallel "$(nproc)"
CK_TIMEOUT_MULTIPLIER=10 ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error -R '^unit\.'
