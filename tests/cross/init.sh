#!/bin/bash
# The first process of the emulated machine, which stops when this ends.
export PATH=/usr/sbin:/usr/bin HOME=/tmp CK_TIMEOUT_MULTIPLIER=10 SLOWDOWN=20
export PYTEST_ADDOPTS='--tb=short -k "not cc1plus"' # There is no compiler here.
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
uname -srm

# CTest starts each unit test as `qemu-aarch64 -L SYSROOT TEST`.
printf '#!/bin/sh\nshift 2\nexec "$@"\n' >/usr/bin/qemu-aarch64
chmod +x /usr/bin/qemu-aarch64

mapfile -d '' arguments </arguments
ctest --output-on-failure --no-tests=error "${arguments[@]}"
echo "ctest exited with $?"
sleep 1 # For the console to drain.
