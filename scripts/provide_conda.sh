#!/bin/sh
# provide_conda.sh FOLDER LIST...: puts conda-forge's toolchain there, with the tests' tools if a list is "test".
# FOLDER/plain has its compilers under their usual names, for the end of PATH.
set -eu

folder=$1
shift
platform=linux-$(uname -m | sed s/x86_64/64/)
# Tests that need other tools use the system's, or are skipped.
tools="gxx_impl_$platform=14 gfortran_impl_$platform=14 check libjemalloc gperftools pytest jsonschema perl git sqlite jq mpich"
case " $* " in *' test '*) ;; *) [ -e "$folder/bin/pytest" ] || tools='' ;; esac
# shellcheck disable=SC2086
"$(dirname "$0")/../packaging/toolchain.sh" "$folder" $tools

mkdir -p "$folder/plain"
for tool in "$folder"/bin/*-conda-linux-gnu-*; do
    ln -sf "../bin/${tool##*/}" "$folder/plain/${tool##*-conda-linux-gnu-}"
done
