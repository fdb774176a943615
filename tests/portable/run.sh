#!/bin/sh
# run.sh [VERSION [CTEST ARG...]]: tests the portable build, with the subjects on that glibc: 2.17, 2.28 or 2.34.
# It comes from conda-forge, and each subject names its loader, so no root is needed.
set -eu
cd "$(dirname "$0")/../.."
version=${1:-2.17}
[ $# = 0 ] || shift
platform=linux-$(uname -m | sed s/x86_64/64/)
build=$PWD/build-portable
toolchain=$build/toolchain

packaging/toolchain.sh "$toolchain" "gxx_impl_$platform=14" check libjemalloc gperftools
packaging/conda.sh "$build/glibc-$version" "sysroot_$platform=$version"
PATH=$PATH:$toolchain/bin
cmake -B "$build/tree" --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE="$toolchain/toolchain.cmake" -DRINGPROF_WERROR=ON \
    -DRINGPROF_TEST_GLIBC="$(echo "$build/glibc-$version"/*-conda-linux-gnu/sysroot/lib64)"
cmake --build "$build/tree" --parallel "$(nproc)"
# Not those that mostly run this system's programs.
[ $# != 0 ] || set -- -E '^(exports|layers|manual|page|symbolize)\.|^package\.(completion|man)|^report\.(diff|input|views)|^python\.(embedded|objects|stacks)'
chosen=$(awk '!/^#/ { printf "%snot %s", glue, $1; glue = " and " }' tests/portable/newer_glibc.txt)
cd "$build/tree"
PYTEST_ADDOPTS="-k '$chosen'" ctest --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
