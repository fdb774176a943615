#!/bin/sh
# The work of `./bootstrap cross`, which names the packages to build against in LIBRARIES.
#
# qemu-user is quick, but it refuses the clone() that starts the collector, takes no seccomp filter, reuses no
# address range and has signal frames of its own. What needs those runs on Debian's arm64 kernel in an emulated
# machine. Arguments choose other tests to run there.
set -eu
cd "$(dirname "$0")/../.."
source=$PWD
build=$source/build-aarch64
sysroot=$build/sysroot
need_kernel='^unit\.unwind\.(loader|shapes\.ticks|stacks\.seccomp)'
# Not those that need a compiler, or that compare shares of time: an emulated processor loses ticks.
end_to_end='^(unwind\.programs|recording\.(record|symbols)|report\.recorded)$'

packages="$LIBRARIES check libstdc++6 linux-image-cloud-arm64
    bash binutils cmake coreutils dash grep libc-bin mount perl-base python3-pytest sed sqlite3 util-linux"
if [ "$(cat "$sysroot/packages" 2>/dev/null)" != "$packages" ]; then
    rm -rf "$sysroot"
    # shellcheck disable=SC2086
    tests/cross/sysroot.sh "$sysroot" $packages
    echo "$packages" >"$sysroot/packages"
fi

cmake -B "$build" --log-level=WARNING --toolchain "$source/tests/cross/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot" \
    -DRINGPROF_WERROR=ON
cmake --build "$build" --parallel "$(nproc)"
if [ $# = 0 ]; then
    CK_TIMEOUT_MULTIPLIER=10 ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        -R '^unit\.' -E "$need_kernel"
    set -- -R "$need_kernel|$end_to_end"
fi

# The machine has no disk. Its files are in memory: the sysroot's, and ours under the paths that they have here.
guest=$build/guest
rm -rf "$guest"
mkdir -p "$guest$source" "$guest/proc" "$guest/sys" "$guest/dev" "$guest/tmp" "$guest/usr/bin"
tar -c --exclude=node_modules --exclude='build-aarch64/guest*' \
    --exclude=build-aarch64/sysroot common preload collector symbolize report tests build-aarch64 | tar -x -C "$guest$source"
cp tests/cross/init.sh "$guest/init"
printf '%s\0' --test-dir "$build" "$@" >"$guest/arguments"
for folder in "$sysroot" "$guest"; do
    (cd "$folder" && find . ! -name '*.a' ! -path './boot/*' ! -path './usr/include/*' | cpio --quiet -o -H newc -R 0:0)
done >"$build/guest.cpio"

qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 3G -nic none -no-reboot \
    -display none -monitor none -serial stdio -kernel "$sysroot"/boot/vmlinuz-* -initrd "$build/guest.cpio" \
    -append 'console=ttyAMA0 loglevel=0 panic=-1' </dev/null | tee "$build/guest.log"
grep -q '^ctest exited with 0' "$build/guest.log"
