#!/bin/sh
# boot.sh PROCESSOR KERNEL ARCHIVE PARAMETERS: prints the console of an emulated machine with no disk and no network.
#
# Its clock counts instructions and leaps over idle time, so tests that compare shares of time see a steady machine
# whatever the load here. It has one processor, because several would take turns on that one clock.
# With norandmaps, the emulator translates a library once and not for each process.
set -eu

case $1 in
x86_64) console=ttyS0 machine='-machine pc -cpu Nehalem' ;;
aarch64) console=ttyAMA0 machine='-machine virt -cpu max,pauth-impdef=on,sve=off' ;;
esac
# shellcheck disable=SC2086
exec nice "qemu-system-$1" $machine -accel tcg -icount shift=0,sleep=off -m 4G -nodefaults -nic none -no-reboot \
    -display none -serial stdio -kernel "$2" -initrd "$3" \
    -append "console=$console loglevel=0 panic=-1 mitigations=off norandmaps $4" </dev/null
