#!/bin/sh
# The work of `./bootstrap cross`, which names the packages to build against in LIBRARIES.
# Unit tests run under qemu-user. That refuses the clone() that starts the collector, so end-to-end tests run
# on Debian's arm64 kernel in an emulated machine.
set -eu
cd "$(dirname "$0")/../.."
source=$PWD
build=$source/build-aarch64
sysroot=$build/sysroot
[ $# != 0 ] || set -- tests/cross

packages="$LIBRARIES check libstdc++6 linux-image-cloud-arm64 bash coreutils dash libc-bin mount python3-pytest sqlite3"
if [ "$(cat "$sysroot/packages" 2>/dev/null)" != "$packages" ]; then
    rm -rf "$sysroot"
    # shellcheck disable=SC2086
    tests/cross/sysroot.sh "$sysroot" $packages
    echo "$packages" >"$sysroot/packages"
fi

cmake -B "$build" --log-level=WARNING --toolchain "$source/tests/cross/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot" \
    -DRINGPROF_WERROR=ON
cmake --build "$build" --parallel "$(nproc)"
CK_TIMEOUT_MULTIPLIER=10 ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    -R '^unit\.'

# The machine has no disk: its files are the sysroot's and ours, in memory.
guest=$build/guest
rm -rf "$guest"
mkdir -p "$guest/ringprof/build" "$guest/proc" "$guest/sys" "$guest/dev" "$guest/tmp"
cp -a preload collector symbolize report tests "$guest/ringprof"
tar -c -C "$build" --exclude=CMakeFiles --exclude='*.a' bin lib libexec tests | tar -x -C "$guest/ringprof/build"
cp tests/cross/init.sh "$guest/init"
printf '%s\0' "$@" >"$guest/arguments"
for folder in "$sysroot" "$guest"; do
    (cd "$folder" && find . ! -name '*.a' ! -path './boot/*' ! -path './usr/include/*' | cpio --quiet -o -H newc -R 0:0)
done >"$build/guest.cpio"

qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 3G -nic none -no-reboot \
    -display none -monitor none -serial stdio -kernel "$sysroot"/boot/vmlinuz-* -initrd "$build/guest.cpio" \
    -append 'console=ttyAMA0 loglevel=0 panic=-1' </dev/null | tee "$build/guest.log"
grep -q '^pytest exited with 0' "$build/guest.log"
