#!/bin/bash
# The first process of the emulated machine, which stops when this ends.
export PATH=/usr/sbin:/usr/bin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
echo 2 >/proc/sys/kernel/perf_event_paranoid
uname -srm

mapfile -d '' arguments </arguments
cd /ringprof && python3 -m pytest -q --color=no "${arguments[@]}"
echo "pytest exited with $?"
sleep 1 # For the console to drain.
