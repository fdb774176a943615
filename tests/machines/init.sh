#!/bin/bash
# The first process of the emulated machine, which stops when this ends. It runs the command of pack.sh as nobody.
export PATH=/usr/sbin:/usr/bin HOME=/tmp CK_TIMEOUT_MULTIPLIER=10 SLOWDOWN=20
# These take minutes here, and the kernel has no part in them.
export PYTEST_ADDOPTS='--tb=short -ra -k "not cc1plus and not stacks_of_debians_programs"'
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 1777 /tmp /dev/shm
ldconfig
uname -srvm
grep -H . /proc/sys/kernel/{yama/ptrace_scope,perf_event_paranoid}

mapfile -d '' command </command
cd "${command[0]}" && chown -R nobody ..
setpriv --reuid=nobody --regid=nogroup --clear-groups "${command[@]:1}" </dev/null | cat
status=${PIPESTATUS[0]}
grep -a -E '^SKIPPED|^[0-9]+ (passed|failed|skipped)' Testing/Temporary/LastTest.log
echo "the tests exited with $status"
sleep 1 # For the console to drain.
