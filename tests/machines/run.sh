#!/bin/sh
# run.sh [MACHINE [CTEST ARG...]]: builds for a machine of machines.txt and runs the tests of tests.txt on it, or those
# that the arguments choose. Without a name it does so for each machine in turn. Needs no privileges.
set -eu
here=$(dirname "$(readlink -f "$0")")
cd "$here/../.."

rows() {
    sed 's/ *#.*//; /^$/d' "$here/$1"
}

names=$(rows machines.txt | cut -d ' ' -f 1 | xargs)
if [ $# = 0 ]; then
    failed=''
    for name in $names; do
        "$here/run.sh" "$name" || failed="$failed $name"
    done
    [ -z "$failed" ] || { echo "these machines failed:$failed" >&2 && exit 1; }
    exit
fi

read -r name processor kernel ptrace_scope paranoid launcher <<END
$(rows machines.txt | awk -v name="$1" '$1 == name')
END
[ -n "$name" ] || { echo "there is no machine \"$1\"; choose from: $names" >&2 && exit 2; }
shift
[ $# != 0 ] || set -- -R "^($(rows tests.txt | xargs | tr ' ' '|'))"
case $processor in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
esac
build=$PWD/build-$processor

# shellcheck disable=SC2046
"$here/unpack.sh" "$build/sysroot" "$architecture" - $(rows packages.txt)
"$here/unpack.sh" "$build/kernels/$name" "$architecture" "$kernel" "linux-image-cloud-$architecture"
cmake -B "$build" --log-level=WARNING --toolchain "$here/toolchain.cmake" -DPROCESSOR="$processor" \
    -DCMAKE_SYSROOT="$build/sysroot" -DRINGPROF_WERROR=ON
cmake --build "$build" --parallel "$(nproc)"

# shellcheck disable=SC2086
"$here/pack.sh" "$build" $launcher ctest --output-on-failure --no-tests=error "$@" >"$build/guest.cpio"
"$here/boot.sh" "$processor" "$build/kernels/$name"/boot/vmlinuz-* "$build/guest.cpio" \
    "sysctl.kernel.yama.ptrace_scope=$ptrace_scope sysctl.kernel.perf_event_paranoid=$paranoid" | tee "$build/$name.log"
rm "$build/guest.cpio"
grep -q '^the tests exited with 0' "$build/$name.log"
